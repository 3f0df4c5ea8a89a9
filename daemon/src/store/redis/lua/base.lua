-- Opens every script. A script works through a batch and has one result for each of its keys.

local call = redis.call
local EXCLUSIVE, SHARED = 'sidelock:exclusive', 'sidelock:shared'

local clock
local function micros()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000000 + time[2]
  end
  return clock
end

-- Left to itself, Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%d', number)
end
