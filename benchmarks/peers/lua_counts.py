"""Pair counting as it is usually done in Redis: a script with two ZINCRBYs for each of 30 linked items."""

import random
import time
from functools import cache

import redis

from benchmarks.bench import Bench
from benchmarks.processes import redis_server

LINKED = 30
BATCH = 1000
SCRIPT = f"""
local item = ARGV[1]
for _, other in ipairs(redis.call('LRANGE', KEYS[1], 0, {LINKED - 1})) do
  redis.call('ZINCRBY', 'pairs:' .. item, 1, other)
  redis.call('ZINCRBY', 'pairs:' .. other, 1, item)
end
redis.call('LPUSH', KEYS[1], item)
"""
NOTE = f"The script is pipelined {BATCH:,} events at a time, from the same machine, into a Redis that saves nothing."


@cache
def events_per_second(bench: Bench) -> float:
    rng, users, items = random.Random(0), bench.small.asked_users, bench.small.items
    with redis_server(bench.work) as url, redis.Redis.from_url(url) as client:
        pipeline, script = client.pipeline(transaction=False), client.script_load(SCRIPT)
        for user in users:
            pipeline.lpush(f"recent:{user}", *rng.sample(items, LINKED))
        pipeline.execute()
        events, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < bench.seconds:
            for user in rng.sample(users, min(BATCH, len(users))):
                pipeline.evalsha(script, 1, f"recent:{user}", rng.choice(items))
            events += len(pipeline.execute())
    return events / elapsed
