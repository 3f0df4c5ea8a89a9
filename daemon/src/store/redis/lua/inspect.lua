-- Says who holds a key, and removes the lock if asked to.
--
-- KEYS  the key
-- ARGV  `1` on Cluster; `1` to evict
--
-- One result: {kind, holders, their milliseconds left}, with the kind `free` if there are none.

local key = KEYS[1]
local kind, holders, ttls = survey(key)
if ARGV[2] == '1' and kind and kind ~= 'foreign' then
  call('DEL', key)
  wake(key, ARGV[1] == '1')
end
return { { kind or 'free', holders or {}, ttls or {} } }
