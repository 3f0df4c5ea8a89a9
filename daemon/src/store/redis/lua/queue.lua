-- The queue of a key is one sorted set. A place is scored by its arrival, from 0 up. Its twin,
-- with `~` in front, is scored by minus the time at which the place lapses.

local function place_of(verb, mode, field)
  return verb .. ' ' .. mode .. ' ' .. field
end

local function vacate(queue, place)
  call('ZREM', queue, place, '~' .. place)
end

local function drop_lapsed(queue)
  for _, twin in ipairs(call('ZRANGEBYSCORE', queue, digits(-millis()), '(0')) do
    vacate(queue, string.sub(twin, 2))
  end
end

local function occupy(queue, place, arrival, life)
  call('ZADD', queue, digits(arrival), place, digits(-millis() - life), '~' .. place)
  outlive(queue, life)
end

local function next_arrival(queue)
  local last = call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2]
  return math.max((tonumber(last) or 0) + 1, micros())
end

local function time_left(queue, place)
  return -(call('ZSCORE', queue, '~' .. place) or 0) - millis()
end

local function set_time_left(queue, place, life)
  call('ZADD', queue, digits(-millis() - life), '~' .. place)
end
