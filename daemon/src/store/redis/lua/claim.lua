-- Goes on where quick.lua has left off.

-- A place that is not fair outlives two missed polls.
local PLACE_LIFE = digits(math.min(lease, 3000))
-- Redisson does not queue. This long after a release, its waiters have the key to themselves.
local COURTESY = '15'
-- The first in line has this long to take a free key, so that a dead host holds nobody up.
local SUMMONS = 500
-- How many places of its own mode a shared or counted claim may pass.
local LOOKAHEAD = 32

local stamp
local function next_stamp()
  stamp = (stamp or reserve_stamps()) + 1
  return stamp
end

-- A daemon listens on a second channel too, so the difference is those who are not daemons.
local function others_listen(subcommand, channel)
  local counts = redis.pcall('PUBSUB', subcommand, channel, channel .. ':sidelock')
  return not counts.err and counts[2] > counts[4]
end

local function leave_gap(key, queue)
  local channel = channel_of(key)
  if others_listen('NUMSUB', channel) or on_cluster and others_listen('SHARDNUMSUB', channel) then
    -- The queue is not among KEYS, or a release would have to wait while its slot moves.
    pcall(occupy, queue, 'redisson', 0, COURTESY)
  end
end

local function release(key, field, mode, queue)
  if on_field('HDEL', key, field) ~= 1 then
    return 0
  end
  if mode == EXCLUSIVE or call('HLEN', key) == 1 then
    call('DEL', key)
    if wake(key, on_cluster) then
      leave_gap(key, queue)
    end
  elseif mode ~= SHARED then
    wake(key, on_cluster)
  end
  return 1
end

local function leave(key, field, mode, queue)
  local first = call('ZRANGEBYSCORE', queue, '(0', '+inf', 'LIMIT', '0', '1')[1]
  local patient, fair = place_of('wait', mode, field), place_of('fair', mode, field)
  call('ZREM', queue, patient, '~' .. patient, fair, '~' .. fair)
  if first == patient or first == fair then
    wake(key, on_cluster)
  end
  return release(key, field, mode, queue)
end

local function permits_of(mode)
  return tonumber(string.match(mode, '^sidelock:permits:(%d+)$'))
end

-- A survey reads every holder, so a full key gets one for the whole batch.
local full = {}

-- How many claims of this mode the holders have room for. If none, who they are.
local function room_for(key, mode)
  if mode == SHARED and on_field('HGET', key, 'mode') == SHARED then
    return LOOKAHEAD
  end
  local permits = permits_of(mode)
  if permits and on_field('HGET', key, 'mode') == mode then
    local room = permits - (call('HLEN', key) - 1)
    if room > 0 then
      return room
    elseif full[key] then
      return 0, unpack(full[key])
    end
  end
  local kind, holders, ttls, held = survey(key)
  if not kind then
    return mode == SHARED and LOOKAHEAD or permits or 1
  elseif permits and held == mode and #holders < permits then
    return permits - #holders
  elseif permits and held and held ~= mode and permits_of(held) then
    return 0, 'permits', digits(permits_of(held)), 0
  end
  local soonest = ttls[1]
  for _, ttl in ipairs(ttls) do
    soonest = math.min(soonest, ttl)
  end
  full[key] = { kind, holders[1], soonest }
  return 0, kind, holders[1], soonest
end

-- The place that keeps a claim from the room that there is, if any does.
local function in_the_way(queue, verb, mode, arrival, room)
  room = math.min(room, LOOKAHEAD)
  -- Courtesy delays a claim, and must not make one fail.
  local from, to = verb == 'once' and '(0' or '0', arrival and '(' .. digits(arrival) or '+inf'
  local ahead = call('ZRANGEBYSCORE', queue, from, to, 'LIMIT', '0', digits(room))
  for index, place in ipairs(ahead) do
    if index == room or string.match(place, '^%a+ (%S+)') ~= mode then
      return ahead[1]
    end
  end
end

local function contend(key, field, mode, queue, verb)
  if on_field('HGET', key, field) then
    hold(key, field, mode, lease)
    return next_stamp()
  end
  drop_lapsed(queue)
  local place = place_of(verb, mode, field)
  local arrival = tonumber(call('ZSCORE', queue, place))
  local room, kind, holder, change = room_for(key, mode)
  if room > 0 then
    local first = in_the_way(queue, verb, mode, arrival, room)
    if not first then
      local granted = next_stamp()
      hold(key, field, mode, lease)
      if arrival then
        vacate(queue, place)
        if room > 1 and call('EXISTS', queue) == 1 then
          wake(key, on_cluster)
        end
      end
      return granted
    end
    change = time_left(queue, first)
    if change > SUMMONS and string.find(first, '^wait') and call('EXISTS', key) == 0 then
      -- Nothing was published if the key expired, or was another program's.
      change = SUMMONS
      set_time_left(queue, first, SUMMONS)
      wake(key, on_cluster)
    end
    kind, holder = 'queued', string.match(first, '^%a+ %S+ (.*)') or first
  end
  if verb ~= 'once' and kind ~= 'permits' then
    arrival = arrival or next_arrival(queue)
    occupy(queue, place, arrival, verb == 'fair' and lease or PLACE_LIFE)
  end
  return { kind, holder, arrival or 0, change }
end

local function claim(key, field, mode, queue, verb)
  if mode ~= EXCLUSIVE or call('EXISTS', key, queue) > 0 then
    return contend(key, field, mode, queue, verb)
  end
  local granted = next_stamp()
  call('HSET', key, field, '1', 'mode', mode)
  call('PEXPIRE', key, lease)
  return granted
end

for _, key in ipairs(awaited or {}) do
  leave_gap(key, 'sidelock:queue:{' .. key .. '}')
end

local k, a = next_key, next_argument
while a <= #ARGV do
  local verb, field, mode = ARGV[a], ARGV[a + 1], ARGV[a + 2]
  local result
  if quick_verb ~= '' then
    result, k, a = attempt(claim, KEYS[k], ARGV[a], EXCLUSIVE, KEYS[k + 1], quick_verb), k + 2, a + 1
  elseif verb == 'release' then
    result, k, a = attempt(release, KEYS[k], field, mode, ARGV[a + 3]), k + 1, a + 4
  else
    local step = verb == 'leave' and leave or claim
    result, k, a = attempt(step, KEYS[k], field, mode, KEYS[k + 1], verb), k + 2, a + 3
  end
  results[#results + 1] = result
end
return results
