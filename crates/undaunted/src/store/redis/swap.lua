-- Replaces a slot's text if it is still what was read, and returns whether it was.
-- KEYS: the format, the slot, the unsettled slots.
-- ARGV: the format, the slot's name, the digest that was read, and, unless the slot is to be
-- removed, its new text, when that expires, and 1 if it is unsettled.
if redis.sha1hex(redis.call('GET', KEYS[2]) or '') ~= ARGV[3] then
  return 0
end
redis.call('SET', KEYS[1], ARGV[1], 'NX')
if ARGV[4] then
  redis.call('SET', KEYS[2], ARGV[4], 'PXAT', ARGV[5])
else
  redis.call('DEL', KEYS[2])
end
if ARGV[6] == '1' then
  redis.call('ZADD', KEYS[3], ARGV[5], ARGV[2])
else
  redis.call('ZREM', KEYS[3], ARGV[2])
end
return 1
