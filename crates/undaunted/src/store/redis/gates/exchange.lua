-- Merges one process's news of a gate into the fleet's record, and returns the record.
-- KEYS: the record, the index of records. ARGV: the channel, the process, the gate's name, the news as JSON.
-- Times in the record are milliseconds on this server's clock; those in and out are relative to now.

local KEEP = 60000 -- how long a record outlives its last change
local RUN_LASTS = 30000 -- how long a process's run of failures is believed
local TELLING = 7 -- how surprising, in nats, the processes' runs of rate limits must be together to pause them all
local LONGEST_PAUSE = 600000

local process, name, news = ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored = redis.call('GET', KEYS[1])
local gate = stored and cjson.decode(stored)
    or { era = 0, open = false, next_probe = 0, limited_at = 0, resume = 0, skipped = 0, answered = false, runs = {} }
-- A record may have been written by an earlier version, which keeps these fields but does not make them.
gate.refusals, gate.trial_at = gate.refusals or {}, gate.trial_at or 0
local changed, announce, granted = false, false, false

local function begin_era(open)
    gate.era, gate.open, gate.next_probe, gate.runs = math.max(now, gate.era + 1), open, now + news.cooldown, {}
    announce = true
end

-- Each process sees only its share of an outage, so their runs of failures are added up. In a large
-- fleet some are always unlucky, so most of those heard from must be failing repeatedly.
local function looks_down()
    local failures, heard, failing = 0, 0, 0
    for other, run in pairs(gate.runs) do
        if run.at < now - RUN_LASTS then
            gate.runs[other] = nil
        else
            failures, heard = failures + run.length, heard + 1
            failing = failing + (run.length >= 2 and 1 or 0)
        end
    end
    return news.threshold > 0 and failures >= news.threshold and failing * 4 >= heard * 3
end

if news.waits_ended and stored then
    gate.next_probe, gate.resume, gate.skipped, gate.refusals, changed = now, 0, 0, {}, true
end

-- A process that has missed an opening or a closing has nothing to say of the breaker.
if news.era == gate.era or gate.era == 0 then
    if news.open ~= gate.open then
        begin_era(news.open)
    elseif news.run and not gate.open then
        gate.runs[process], changed = { length = news.run, at = now }, true
        if looks_down() then
            begin_era(true)
        end
    elseif gate.open and news.probed then
        gate.next_probe, announce = now + news.cooldown, true
    elseif gate.open and news.wants_probe and gate.next_probe <= now then
        gate.next_probe, granted, changed = now + news.cooldown, true, true
    end
end

local function pause(length, by)
    gate.limited_at, gate.limited_by, announce = math.max(now, gate.limited_at + 1), by, true
    gate.resume = math.max(gate.resume, now + length)
end

-- A process with one caller never sees a run of rate limits, so the processes' runs are added up too.
if news.surprise and (news.surprise > 0 or news.hint > 0 or gate.refusals[process]) then
    gate.refusals[process], changed = { surprise = news.surprise, ends = now + news.hint }, true
end
local heard, refused, others_refused, surprise, hint = 0, 0, 0, 0, LONGEST_PAUSE
for other, run in pairs(gate.refusals) do
    if run.ends < now - RUN_LASTS then
        gate.refusals[other] = nil
    else
        heard = heard + 1
        if run.surprise > 0 and run.ends > now - 1000 then
            refused, surprise, hint = refused + 1, surprise + run.surprise, math.min(hint, run.ends - now)
            others_refused = others_refused + (other ~= process and 1 or 0)
        end
    end
end

-- A pause is announced once, unless a later refusal lengthens it.
if news.pause and news.pause > 0 and now + news.pause > gate.resume + 20 then
    pause(news.pause, process)
elseif news.surprise and refused >= 3 and refused * 4 >= heard * 3 and surprise >= TELLING then
    if hint > 0 and now + hint > gate.resume + 20 then
        pause(hint, '')
    end
end
if news.trial and gate.trial_at < now - 1000 then
    gate.trial_at, gate.trial_by, announce = now, process, true
end
if news.skip then
    gate.skipped, announce = now + news.skip, true
end

if changed or announce then
    gate.answered = gate.answered or news.answered
    local expires = math.max(now, gate.resume, gate.skipped, gate.next_probe) + KEEP
    redis.call('SET', KEYS[1], cjson.encode(gate), 'PX', expires - now)
    redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now)
    redis.call('ZADD', KEYS[2], expires, name)
    redis.call('PEXPIRE', KEYS[2], math.max(expires - now, redis.call('PTTL', KEYS[2])))
end
if announce then
    redis.call('PUBLISH', ARGV[1], process .. ' ' .. name)
end

return cjson.encode({
    era = gate.era,
    open = gate.open,
    next_probe = gate.next_probe - now,
    granted = granted,
    limited_at = (gate.limited_by ~= process and gate.resume > now - 30000) and gate.limited_at or 0,
    trial_at = (gate.trial_by ~= process and gate.trial_at > now - 1000) and gate.trial_at or 0,
    refused = others_refused,
    pause = math.max(gate.resume - now, 0),
    skip = math.max(gate.skipped - now, 0),
    answered = gate.answered,
})
