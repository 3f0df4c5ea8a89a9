-- Renews claims. Safe to run twice.
--
-- KEYS  the keys
-- ARGV  for each key the field, and the milliseconds that it is to live
--
-- For each key 1, or 0 if the claim is gone.

local function renew(key, field, life)
  local value = on_field('HGET', key, field)
  if not value then
    return 0
  elseif value == '1' then
    call('PEXPIRE', key, life)
  else
    -- A server that is out of memory refuses HSET, unless the script has written already.
    call('PEXPIRE', key, digits(math.max(call('PTTL', key), life)))
    call('HSET', key, field, digits(millis() + life))
  end
  return 1
end

local results = {}
for index, key in ipairs(KEYS) do
  results[index] = attempt(renew, key, ARGV[2 * index - 1], ARGV[2 * index])
end
return results
