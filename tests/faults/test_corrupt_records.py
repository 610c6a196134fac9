"""A seeded fuzz of stored bytes: each is read, or refused as DATA_LOSS. Nothing else may be raised."""

import random
from collections import Counter
from contextlib import closing, suppress

import numpy as np
import pytest

from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import partition_of
from recascade.interactions.changes import unpack
from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.store import open_store
from recascade.store.protocol import Commit
from recascade_candidates.cooccurrence.counts import Counts
from tests.harness import in_process, settings_for


def mutations(data, count):
    rng = random.Random(0)
    for _ in range(count):
        changed = bytearray(data)
        # Lengths and headers come first, so the start is hit most.
        place = int(len(data) * rng.random() ** 3)
        match rng.randrange(4):
            case 0:
                changed[place] ^= 1 << rng.randrange(8)
            case 1:
                changed[place : place + 4] = rng.choice([b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", rng.randbytes(4)])
            case 2:
                del changed[rng.randrange(1, len(data)) :]
            case 3:
                changed[place:place] = rng.randbytes(rng.choice([1, 8, 24]))
        if changed != data:
            yield bytes(changed)


def test_every_damaged_array_file_is_refused(tmp_path):
    path, arrays = tmp_path / "file", {"a": np.arange(40), "b": np.ones(3, [("x", "<f4", (2,))]), "none": np.zeros(0)}
    array_file.write(path, ArrayFile({"fact": 1}, arrays))
    sound = path.read_bytes()
    assert all(np.array_equal(array, arrays[name]) for name, array in array_file.read(path).arrays.items())
    with pytest.raises(DataLoss, match="lacks 'newer'"):
        array_file.read(path).arrays["newer"]
    for data in (b"", *mutations(sound, 400)):
        path.write_bytes(data)
        with pytest.raises(DataLoss):
            array_file.read(path)


async def test_damaged_feed_entries(shop):
    settings, outcomes = settings_for(shop), Counter()
    with closing(open_store(shop)) as store:
        heads = store.heads()
        async with in_process(shop) as api:
            await api.write_events(events=[{"user_id": "user-1", "item_id": f"new-{n}"} for n in range(3)])
        (entry,) = store.read_feed(heads, 1)
    for data in mutations(entry.change, 200):
        try:
            Counts(settings.neighbours, settings.rules).apply(unpack([data]))
            outcomes["read"] += 1
        except DataLoss:
            outcomes["refused"] += 1
    assert outcomes["read"] and outcomes["refused"]


@pytest.mark.parametrize("field", ["profile", "log"])
async def test_any_damage_to_a_user_is_noticed(shop, field):
    calls = {
        "recommend": {"user_id": "user-1"},
        "predict": {"user_id": "user-1", "item_ids": ["item-1"]},
        "get_user": {"user_id": "user-1"},
        "write_events": {"events": [{"user_id": "user-1", "item_id": "item-1"}]},
    }
    unnoticed = set()
    with closing(open_store(shop)) as store:
        (sound,) = store.read_users(["u:user-1"])
        async with in_process(shop) as api:
            for data in mutations(getattr(sound, field), 120):
                record = sound._replace(version=store.read_users([sound.user])[0].version, **{field: data})
                assert store.commit([Commit(partition_of(sound.user, store.partitions), [record], b"", 0)]) == [True]
                for name, fields in calls.items():
                    with suppress(DataLoss):
                        await getattr(api, name)(**fields)
                        unnoticed.add(name)
            assert len((await api.recommend(user_id="user-2"))["items"]) == 10
    # Lists never read the log.
    assert unnoticed == (set() if field == "profile" else {"recommend", "predict"})
