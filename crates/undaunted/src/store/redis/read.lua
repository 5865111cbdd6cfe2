-- KEYS: the format, and then slots. ARGV: the format that the client writes.
-- Returns the ledger's format, the time in milliseconds, each slot's text, and a digest of each text.
local time = redis.call('TIME')
local texts, digests = {}, {}
for index = 2, #KEYS do
  local text = redis.call('GET', KEYS[index])
  texts[index - 1] = text
  digests[index - 1] = redis.sha1hex(text or '')
end
return {redis.call('GET', KEYS[1]) or ARGV[1], time[1] * 1000 + math.floor(time[2] / 1000), texts, digests}
