-- Releases and claims, in order. Safe to run twice.
--
-- KEYS  the keys of the quick releases; for each further step the key and, unless it is a `release`,
--       its queue; last the stamp counter, if any step claims
-- ARGV  the lease; `1` on Cluster; the number of quick releases; the verb of the quick claims, or
--       nothing; the fields of the quick releases; then either the fields of the quick claims, or for
--       each further step the verb, the field, the mode and, for a `release`, the queue
--
-- `release` ends a held claim, and `leave` one in any state: 1 if it held the key, else 0.
-- `once`, `wait` and `fair` claim: a stamp, or {kind, holder, arrival, milliseconds to a change}.
--
-- Quick steps are exclusive, and a quick release's key has no braces. This part does them if nobody
-- else wants their keys, and returns before claim.lua: just defining its functions costs more.

local KEYS, ARGV = KEYS, ARGV
local lease, on_cluster, releases, quick_verb = ARGV[1], ARGV[2] == '1', tonumber(ARGV[3]), ARGV[4]
local results, freed, awaited = {}, {}, nil

-- Reserves a stamp for every step, and returns the one before them.
local function reserve_stamps()
  local counter, now = KEYS[#KEYS], micros()
  local last = tonumber(call('GETSET', counter, digits(now + #KEYS))) or 0
  if last <= now then
    return now
  end
  call('SET', counter, digits(last + #KEYS))
  return last
end

for index = 1, releases do
  local key = KEYS[index]
  local result = redis.pcall('HDEL', key, ARGV[4 + index])
  if result == 1 then
    freed[#freed + 1] = key
    local channel = 'redisson_lock__channel:{' .. key .. '}'
    local heard = redis.pcall('PUBLISH', channel, '0') ~= 0
    if on_cluster and redis.pcall('SPUBLISH', channel, '0') ~= 0 or heard then
      awaited = awaited or {}
      awaited[#awaited + 1] = key
    end
  elseif result ~= 0 and string.find(result.err, 'WRONGTYPE', 1, true) then
    result = 0
  end
  results[index] = result
end
if freed[1] then
  call('DEL', unpack(freed))
end

local next_key, next_argument = releases + 1, releases + 5
if not awaited and next_argument > #ARGV then
  return results
elseif not awaited and quick_verb ~= '' and call('EXISTS', unpack(KEYS, next_key, #KEYS - 1)) == 0 then
  local stamp, taken = reserve_stamps(), {}
  while next_argument <= #ARGV and not taken[KEYS[next_key]] do
    local key = KEYS[next_key]
    call('HSET', key, ARGV[next_argument], '1', 'mode', EXCLUSIVE)
    call('PEXPIRE', key, lease)
    taken[key], stamp = true, stamp + 1
    results[next_argument - 4] = stamp
    next_key, next_argument = next_key + 2, next_argument + 1
  end
  if next_argument > #ARGV then
    return results
  end
end
