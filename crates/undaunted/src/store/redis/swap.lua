-- Replaces each slot's text if it is still what was read, and returns how many were replaced.
-- KEYS: the format, the unsettled slots, the slots that will be due for pruning, the history, and then the slots.
-- ARGV: the format and the time. Then six for each slot: its name, the digest that was read, its new text (empty to
-- remove it), when that is due, when it expires, and 1 if it is unsettled. Then any lines for the history.
local replaced = 0
local slots = #KEYS - 4
for index = 1, slots do
  local key = KEYS[4 + index]
  local name, digest, text, due, expires, unsettled = unpack(ARGV, 6 * index - 3, 6 * index + 2)
  if redis.sha1hex(redis.call('GET', key) or '') == digest then
    replaced = replaced + 1
    redis.call('SET', KEYS[1], ARGV[1], 'NX')
    if text == '' then
      redis.call('DEL', key)
    else
      redis.call('SET', key, text, 'PXAT', expires)
    end
    if unsettled == '1' then
      redis.call('ZADD', KEYS[2], expires, name)
    else
      redis.call('ZREM', KEYS[2], name)
    end
    if due ~= expires then
      redis.call('ZADD', KEYS[3], due, name)
    else
      redis.call('ZREM', KEYS[3], name)
    end
  end
end
if replaced == slots then
  for index = 6 * slots + 3, #ARGV do
    redis.call('ZADD', KEYS[4], ARGV[2], ARGV[index])
  end
end
return replaced
