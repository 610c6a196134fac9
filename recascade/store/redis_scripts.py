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

-- Once a script has run a command that could free memory, a full Redis lets it write.
local function ignore_maxmemory(hash) redis.call('HDEL', hash, '') end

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

# Keys: versions, expiry, each user's profile. Arguments: each user's name, then where each profile is read from.
READ_APPENDED = _script("""
local n, appended = #KEYS - 3, {}
for i = 1, n do appended[i] = redis.call('GETRANGE', KEYS[3 + i], ARGV[1 + n + i], -1) end
return {sliced('ZMSCORE', KEYS[2], ARGV, 2, 1 + n), appended, sliced('ZMSCORE', KEYS[3], ARGV, 2, 1 + n)}
""")

# A snapshot is a list with a lifetime: its owner, its offset, the version that it has read up to, and then five entries
# for each user who was overwritten before it got to them. It reads users in order of version, and a write moves a user
# past its offset, so it meets each user either in place or in the list. A script may use only the keys that it is
# given, so a partition has a fixed few such lists, and every commit is given them all.
SNAPSHOT_KEYS = [f"snapshot:{number}" for number in range(8)]

# Keys: versions, expiry, logs, head, totals, feed, the snapshots, each user's profile.
# Arguments: stamp, change, added users, sessions and events, whether it erases, how many of the users are written whole
# and not appended to; then a run for each field of UserRecord.
COMMIT = _script("""
local versions, expiry, logs, head, totals, feed = unpack(KEYS, 2, 7)
local n, whole = #KEYS - 15, tonumber(ARGV[8])
local current = sliced('ZMSCORE', versions, ARGV, 9, 8 + n)
for i = 1, n do
  if (current[i] or '0') ~= ARGV[8 + n + i] then return 0 end
end

-- A full Redis refuses only a script's first write, so the commit is whole either way.
if ARGV[7] == '1' then ignore_maxmemory(logs) end
for key = 8, redis.call('EXISTS', unpack(KEYS, 8, 15)) > 0 and 15 or 0 do
  local state = redis.call('LRANGE', KEYS[key], 1, 2)
  for i = 1, #state > 0 and n or 0 do
    local name, version = ARGV[8 + i], tonumber(current[i] or 0)
    if tonumber(state[2]) < version and version <= tonumber(state[1]) then
      redis.call('RPUSH', KEYS[key], name, current[i], redis.call('GET', KEYS[15 + i]),
                 redis.call('HGET', logs, name), redis.call('ZSCORE', expiry, name) or 0)
    end
  end
end

local last, last_stamp = string.match(redis.call('GET', head) or '0 ', '(%d+) (.*)')
local offset = digits(last + 1)
redis.call('XADD', feed, offset .. '-0', 'follows', last_stamp, 'stamp', ARGV[2], 'change', ARGV[3])
redis.call('SET', head, offset .. ' ' .. ARGV[2])

local new_versions, new_profiles, new_logs, expiring, lasting, deleted, deleted_keys = {}, {}, {}, {}, {}, {}, {}
for i = 1, n do
  local name, profile, expires_at = ARGV[8 + i], ARGV[8 + 2 * n + i], ARGV[8 + 4 * n + i]
  if profile == '' then
    deleted[#deleted + 1], deleted_keys[#deleted_keys + 1], lasting[#lasting + 1] = name, KEYS[15 + i], name
  else
    push(new_versions, offset, name)
    if i > whole then redis.call('APPEND', KEYS[15 + i], profile) else
      push(new_profiles, KEYS[15 + i], profile)
      push(new_logs, name, ARGV[8 + 3 * n + i])
    end
    if expires_at ~= '0' then push(expiring, expires_at, name) elseif i <= whole then lasting[#lasting + 1] = name end
  end
end
sliced('ZADD', versions, new_versions)
sliced('MSET', false, new_profiles)
sliced('HSET', logs, new_logs)
sliced('ZADD', expiry, expiring)
sliced('ZREM', expiry, lasting)
sliced('ZREM', versions, deleted)
sliced('HDEL', logs, deleted)
sliced('DEL', false, deleted_keys)
for i, total in ipairs({'users', 'sessions', 'events'}) do
  if ARGV[3 + i] ~= '0' then redis.call('HINCRBY', totals, total, ARGV[3 + i]) end
end
return 1
""")

# Keys: head, the snapshots. Arguments: the owner, a lifetime. Gives the number of a snapshot, and its offset.
OPEN_SNAPSHOT = _script("""
local offset = string.match(redis.call('GET', KEYS[2]) or '0', '%d+')
for key = 3, #KEYS do
  if redis.call('EXISTS', KEYS[key]) == 0 then
    ignore_maxmemory(KEYS[key])
    redis.call('RPUSH', KEYS[key], ARGV[2], offset, 0)
    redis.call('EXPIRE', KEYS[key], ARGV[3])
    return {key - 3, offset}
  end
end
return false
""")

# These take a snapshot as their first key, and its owner and lifetime as their first arguments.
_OWNED = """
if redis.call('LINDEX', KEYS[2], 0) ~= ARGV[2] then return false end
redis.call('EXPIRE', KEYS[2], ARGV[3])
"""

# Keys: versions. Arguments: the version read up to, how many users. Gives the version that the next users reach, and
# their names. A version's users are never split.
SCAN_SNAPSHOT = _script(
    _OWNED
    + """
local offset = redis.call('LINDEX', KEYS[2], 1)
redis.call('LSET', KEYS[2], 2, ARGV[4])
local edge = redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[4], offset, 'WITHSCORES', 'LIMIT', ARGV[5] - 1, 1)
local through = edge[2] or offset
return {through, redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[4], through)}
"""
)

# Arguments: the first and last entries wanted.
OVERWRITTEN_USERS = _script(_OWNED + "return redis.call('LRANGE', KEYS[2], ARGV[4], ARGV[5])")

CLOSE_SNAPSHOT = _script(_OWNED + "redis.call('UNLINK', KEYS[2])")

# Keys: item versions, items. Arguments: after, limit.
READ_ITEMS = _script("""
local keys = redis.call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[2], '+inf', 'LIMIT', 0, ARGV[3])
return {keys, sliced('ZMSCORE', KEYS[2], keys), sliced('HMGET', KEYS[3], keys)}
""")

# Keys: item versions, items, catalogue version, revision, revisions. Arguments: the expected version, the new revision,
# and one string of each key and its data, each after its length: as arguments they might be too many.
WRITE_ITEMS = _script("""
if (redis.call('GET', KEYS[4]) or '0') ~= ARGV[2] then return 0 end
local version, versions, items, place = tonumber(ARGV[2]), {}, {}, 1
while place <= #ARGV[4] do
  local key, data
  key, data, place = struct.unpack('>I4c0I4c0', ARGV[4], place)
  version = version + 1
  push(versions, digits(version), key)
  push(items, key, data)
end
if #items == 0 then return 1 end
redis.call('MSET', KEYS[4], digits(version), KEYS[5], ARGV[3])
redis.call('ZADD', KEYS[6], digits(version), ARGV[3])
redis.call('ZREMRANGEBYRANK', KEYS[6], 0, -10001)
sliced('ZADD', KEYS[2], versions)
sliced('HSET', KEYS[3], items)
return 1
""")

# Keys: catalogue version, revision, revisions. Arguments: the new manifest, what a version is multiplied by.
RAISE_FORMAT = _script("""
local version = redis.call('GET', KEYS[2]) or 0
local revision = digits(version * ARGV[3])
redis.call('MSET', KEYS[1], ARGV[2], KEYS[3], revision)
redis.call('ZADD', KEYS[4], version, revision)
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
# A full Redis takes it, since deleting a user and the upkeep that frees memory both write documents.
SWAP_DOCUMENT = _script("""
local current = redis.call('HGET', KEYS[2], ARGV[2])
if (current and '=' .. current or '') ~= ARGV[3] then return 0 end
ignore_maxmemory(KEYS[2])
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
