import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from recascade.contracts import errors

DOWN = ("UNAVAILABLE", "down")
NEVER = 3600


def event(item_id, **fields):
    return {"user_id": "u", "item_id": item_id, **fields}


def stored(server):
    return [event.item_id for event in server.stored.values()]


def test_a_full_buffer_is_sent_and_the_rest_on_close(client, server):
    batcher = client.batcher(size=2, seconds=NEVER)
    batcher.add(event("a"))
    batcher.add(event("b"))
    assert server.arrived.acquire(timeout=10)
    assert stored(server) == ["a", "b"]
    batcher.add(event("c"))
    batcher.close()
    assert stored(server) == ["a", "b", "c"]
    assert all(event.HasField("timestamp") for event in server.stored.values())
    with pytest.raises(errors.FailedPrecondition, match="closed"):
        batcher.add(event("d"))


def test_a_lone_event_is_sent_in_time(client, server):
    batcher = client.batcher(seconds=0.01)
    batcher.add(event("a"))
    assert server.arrived.acquire(timeout=10)
    assert stored(server) == ["a"]
    batcher.close()


def test_a_rejection_in_the_background_is_raised_later_and_spares_the_others(client, server):
    batcher = client.batcher(size=2, seconds=NEVER)
    batcher.add(event("a", action="juggle"))
    batcher.add(event("b"))
    batcher.add(event("c"))
    with pytest.raises(errors.InvalidArgument, match=r"rejected 1 .*action is unknown \(item_id 'a'\)"):
        batcher.close()
    assert stored(server) == ["b", "c"]


def test_an_outage_loses_nothing_and_bounds_the_buffer(connect, server):
    server.failures = [DOWN] * 100
    client = connect(server.address, retries=0)
    batcher = client.batcher(size=2, seconds=NEVER)
    batcher.add(event("a"))
    batcher.add(event("b", rating=4, context={"country": "DE"}))
    with pytest.raises(errors.Unavailable):
        batcher.add(event("c"))
    with pytest.raises(errors.Unavailable):
        batcher.close()
    unsent = batcher.unsent
    assert [one["item_id"] for one in unsent] == ["a", "b"]

    server.failures.clear()
    batcher.close()
    assert (batcher.unsent, stored(server)) == ([], ["a", "b"])
    assert client.write_events(unsent).duplicates == 2
    assert list(server.requests["WriteEvents"][-1].events) == list(server.stored.values())


def test_concurrent_adders_through_failures_store_each_event_once(client, server):
    server.failures = [None, DOWN, None, None, DOWN]
    batcher = client.batcher(size=17, seconds=0.005)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: batcher.add(event(index)), range(500)))
    batcher.close()
    assert sorted(map(int, stored(server))) == list(range(500))


def test_a_script_that_forgets_to_close_still_sends(server):
    code = f"from recascade.client import Client; Client({server.address!r}).batcher(seconds=60).add({event('a')})"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=30)
    assert stored(server) == ["a"]


def test_closing_the_client_sends_what_its_batchers_hold(client, server):
    client.with_timeout(10).batcher(seconds=NEVER).add(event("a"))
    client.close()
    assert stored(server) == ["a"]
