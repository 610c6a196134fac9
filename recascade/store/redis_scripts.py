"""The Lua that makes each operation on one hash tag atomic.

Every script starts with the same guard, which takes the first key and the first argument. The comment above a script
lists those that follow.
"""

import hashlib

GONE = "RECASCADEGONE"
"""The error of a script that finds its store missing or replaced."""
SOURCES: dict[str, str] = {}
"""Each script by its SHA-1, for a Redis that does not know it yet."""

_PRELUDE = f"""
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('{GONE} no such store') end

-- Run a command on list[first..last] in slices, since Lua's stack is small. A key of false means none.
local function sliced(command, key, list, first, last)
  local replies = {{}}
  last = last or #list
  for from = first or 1, last, 2000 do
    local to, reply = math.min(from + 1999, last)
    if key then reply = redis.call(command, key, unpack(list, from, to))
    else reply = redis.call(command, unpack(list, from, to)) end
    if type(reply) == 'table' then
      for i = 1, #reply do replies[#replies + 1] = reply[i] end
    end
  end
  return replies
end

local function push(list, a, b)
  local n = #list
  list[n + 1], list[n + 2] = a, b
end

-- Lua's own conversion to text turns large numbers into exponents.
local function digits(number) return string.format('%d', number) end
"""


def _script(body: str) -> str:
    source = _PRELUDE + body
    sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    SOURCES[sha] = source
    return sha


# Keys: one. Arguments: a command, and what follows its key.
COMMAND = _script("return redis.call(ARGV[2], KEYS[2], unpack(ARGV, 3))")

# Keys: versions, expiry, logs, each user's profile. Arguments: each user's name.
READ_USERS = _script("""
return {sliced('ZMSCORE', KEYS[2], ARGV, 2), sliced('MGET', false, KEYS, 5), sliced('HMGET', KEYS[4], ARGV, 2),
        sliced('ZMSCORE', KEYS[3], ARGV, 2)}
""")

# A snapshot is a list with a lifetime: its offset, the version that it has read up to, and then five entries for each
# user who was overwritten before it got to them. It reads users in order of version, and a write moves a user past
# its offset, so it meets each user once: either in place or in the list.

# Keys: versions, expiry, logs, head, totals, feed, snapshots, each user's profile.
# Arguments: stamp, change, added users, sessions and events; then a run for each field of UserRecord.
COMMIT = _script("""
local versions, expiry, logs, head, totals, feed, snapshots = unpack(KEYS, 2, 8)
local n = #KEYS - 8
local current = sliced('ZMSCORE', versions, ARGV, 7, 6 + n)
for i = 1, n do
  if (current[i] or '0') ~= ARGV[6 + n + i] then return 0 end
end

local ended = {}
for _, snapshot in ipairs(redis.call('SMEMBERS', snapshots)) do
  local state = redis.call('LRANGE', snapshot, 0, 1)
  if #state == 0 then ended[#ended + 1] = snapshot else
    local offset, read = tonumber(state[1]), tonumber(state[2])
    for i = 1, n do
      local name, version = ARGV[6 + i], tonumber(current[i] or 0)
      if read < version and version <= offset then
        redis.call('RPUSH', snapshot, name, current[i], redis.call('GET', KEYS[8 + i]),
                   redis.call('HGET', logs, name), redis.call('ZSCORE', expiry, name) or 0)
      end
    end
  end
end

local last, last_stamp = string.match(redis.call('GET', head) or '0 ', '(%d+) (.*)')
local offset = digits(last + 1)
local new_versions, new_profiles, new_logs, expiring, lasting, deleted, deleted_keys = {}, {}, {}, {}, {}, {}, {}
for i = 1, n do
  local name, profile, expires_at = ARGV[6 + i], ARGV[6 + 2 * n + i], ARGV[6 + 4 * n + i]
  if profile == '' then
    deleted[#deleted + 1], deleted_keys[#deleted_keys + 1] = name, KEYS[8 + i]
  else
    push(new_versions, offset, name)
    push(new_profiles, KEYS[8 + i], profile)
    push(new_logs, name, ARGV[6 + 3 * n + i])
  end
  if profile == '' or expires_at == '0' then lasting[#lasting + 1] = name else push(expiring, expires_at, name) end
end

-- A full Redis refuses only a script's first write, so the commit is whole either way. Deleting is always let through.
sliced('HDEL', logs, deleted)
redis.call('XADD', feed, offset .. '-0', 'follows', last_stamp, 'stamp', ARGV[2], 'change', ARGV[3])
redis.call('SET', head, offset .. ' ' .. ARGV[2])
sliced('ZADD', versions, new_versions)
sliced('MSET', false, new_profiles)
sliced('HSET', logs, new_logs)
sliced('ZADD', expiry, expiring)
sliced('ZREM', expiry, lasting)
sliced('ZREM', versions, deleted)
sliced('DEL', false, deleted_keys)
sliced('SREM', snapshots, ended)
for i, total in ipairs({'users', 'sessions', 'events'}) do redis.call('HINCRBY', totals, total, ARGV[3 + i]) end
return 1
""")

# Keys: the snapshot, snapshots, head. Arguments: its lifetime.
OPEN_SNAPSHOT = _script("""
local offset = string.match(redis.call('GET', KEYS[4]) or '0', '%d+')
redis.call('RPUSH', KEYS[2], offset, 0)
redis.call('EXPIRE', KEYS[2], ARGV[2])
redis.call('SADD', KEYS[3], KEYS[2])
return offset
""")

# Keys: the snapshot, versions, expiry, logs. Arguments: its lifetime, the version read up to, how many users, the start
# of a profile's key. Gives the version now read up to, and five entries a user. A version's users are never split.
SCAN_SNAPSHOT = _script("""
local state = redis.call('LRANGE', KEYS[2], 0, 1)
if state[2] ~= ARGV[3] then return false end
redis.call('EXPIRE', KEYS[2], ARGV[2])
local edge = redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. state[2], state[1], 'WITHSCORES', 'LIMIT', ARGV[4] - 1, 1)
local through = edge[2] or state[1]
local found, users = redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. state[2], through, 'WITHSCORES'), {}
for i = 1, #found, 2 do
  local name = found[i]
  push(users, name, found[i + 1])
  push(users, redis.call('GET', ARGV[5] .. name), redis.call('HGET', KEYS[5], name))
  push(users, redis.call('ZSCORE', KEYS[4], name) or 0)
end
redis.call('LSET', KEYS[2], 1, through)
return {through, users}
""")

# Keys: the snapshot. Arguments: its lifetime, the first and last entries wanted.
OVERWRITTEN_USERS = _script("""
if redis.call('EXPIRE', KEYS[2], ARGV[2]) == 0 then return false end
return redis.call('LRANGE', KEYS[2], ARGV[3], ARGV[4])
""")

# Keys: the snapshot, snapshots.
CLOSE_SNAPSHOT = _script("""
redis.call('UNLINK', KEYS[2])
redis.call('SREM', KEYS[3], KEYS[2])
""")

# Keys: item versions, items. Arguments: after, limit.
READ_ITEMS = _script("""
local keys = redis.call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[2], '+inf', 'LIMIT', 0, ARGV[3])
return {keys, sliced('ZMSCORE', KEYS[2], keys), sliced('HMGET', KEYS[3], keys)}
""")

# Keys: item versions, items, catalogue version. Arguments: the expected version, then each key and its data.
WRITE_ITEMS = _script("""
if (redis.call('GET', KEYS[4]) or '0') ~= ARGV[2] then return 0 end
local version, versions = tonumber(ARGV[2]), {}
for i = 3, #ARGV, 2 do
  version = version + 1
  push(versions, digits(version), ARGV[i])
end
redis.call('SET', KEYS[4], digits(version))
sliced('ZADD', KEYS[2], versions)
sliced('HSET', KEYS[3], ARGV, 3)
return 1
""")

# Keys: item versions, items. Arguments: each key and its version.
PURGE_ITEMS = _script("""
local keys = {}
for i = 2, #ARGV, 2 do
  if redis.call('ZSCORE', KEYS[2], ARGV[i]) == ARGV[i + 1] then keys[#keys + 1] = ARGV[i] end
end
sliced('ZREM', KEYS[2], keys)
sliced('HDEL', KEYS[3], keys)
""")

# Keys: documents. Arguments: the name, the old and new values. Each is empty for absent, or "=" and the bytes.
SWAP_DOCUMENT = _script("""
local current = redis.call('HGET', KEYS[2], ARGV[2])
if (current and '=' .. current or '') ~= ARGV[3] then return 0 end
if ARGV[4] == '' then redis.call('HDEL', KEYS[2], ARGV[2])
else redis.call('HSET', KEYS[2], ARGV[2], string.sub(ARGV[4], 2)) end
return 1
""")

# Keys: documents. Arguments: a prefix. Gives the names and their values.
LIST_DOCUMENTS = _script("""
local names = {}
for _, name in ipairs(redis.call('HKEYS', KEYS[2])) do
  if string.sub(name, 1, #ARGV[2]) == ARGV[2] then names[#names + 1] = name end
end
return {names, sliced('HMGET', KEYS[2], names)}
""")

# Keys: the upload. Arguments: its lifetime, a chunk's number, the chunk.
UPLOAD_CHUNK = _script("""
redis.call('HSET', KEYS[2], ARGV[3], ARGV[4])
redis.call('EXPIRE', KEYS[2], ARGV[2])
""")

# Keys: files, the file, the upload. Arguments: the name, its description, the number of chunks.
PUBLISH_FILE = _script("""
if redis.call('HLEN', KEYS[4]) ~= tonumber(ARGV[4]) then return 0 end
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
if ARGV[4] ~= '0' then
  redis.call('RENAME', KEYS[4], KEYS[3])
  redis.call('PERSIST', KEYS[3])
end
return 1
""")

# Keys: files, the file. Arguments: the name.
DELETE_FILE = _script("""
redis.call('HDEL', KEYS[2], ARGV[2])
redis.call('UNLINK', KEYS[3])
""")
