-- KEYS: the format, a slot. ARGV: the format that the client writes.
-- Returns the ledger's format, the time in milliseconds, the slot's text, and a digest of that text.
local time = redis.call('TIME')
local text = redis.call('GET', KEYS[2])
return {
  redis.call('GET', KEYS[1]) or ARGV[1],
  time[1] * 1000 + math.floor(time[2] / 1000),
  text,
  redis.sha1hex(text or ''),
}
