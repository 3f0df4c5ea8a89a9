-- Moves claims to new fields, and renews them. Safe to run twice.
--
-- KEYS  the keys
-- ARGV  the lease; then for each key the new field, which starts with the claim's secret, and the mode
--
-- For each key 1, or 0 if the claim is gone.

local function secret_of(field)
  return string.sub(field, 1, 32)
end

-- Each key is read once, however many of its readers the batch has.
local fields = {}
local function field_with(key, secret)
  if not fields[key] then
    fields[key] = {}
    for _, field in ipairs(call('HKEYS', key)) do
      fields[key][secret_of(field)] = field
    end
  end
  return fields[key][secret]
end

local function resume(key, field, mode)
  local old = on_field('HGET', key, 'mode') == mode and field_with(key, secret_of(field))
  if not old then
    return 0
  end
  -- Deleting first also lets the script write while the server is out of memory.
  call('HDEL', key, old)
  hold(key, field, mode, ARGV[1])
  fields[key][secret_of(field)] = field
  return 1
end

local results = {}
for index, key in ipairs(KEYS) do
  results[index] = attempt(resume, key, ARGV[2 * index], ARGV[2 * index + 1])
end
return results
