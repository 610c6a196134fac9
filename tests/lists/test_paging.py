import base64
import random

import numpy as np
import pytest

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade_gateway.routes import page_tokens
from tests.harness import ids, in_process
from tests.lists.support import ROUTES, all_pages, ask, events, numbered


async def test_pages_give_each_item_once_on_two_nodes_while_events_arrive(store_location):
    rng, names = random.Random(1), [f"i{n}" for n in range(45)]
    async with in_process(store_location) as one, in_process(store_location) as other:
        await one.put_items(items=numbered(45))
        for route in ROUTES:
            shown, token = [], ""
            for page in range(5):
                found = await ask((one, other)[page % 2], route, names, user_id=route, page_token=token)
                shown, token = shown + ids(found), found["next_page_token"]
                assert bool(token) == (page < 4)
                others = [
                    e for n in range(5) for e in events(f"{route}{page}{n}", rng.sample(names, 4), action="purchase")
                ]
                await one.write_events(events=others + events(route, shown[-1:]))
            assert sorted(shown) == sorted(names)


@pytest.mark.parametrize(("count", "lengths"), [(0, [0]), (9, [9]), (10, [10]), (11, [10, 1]), (20, [10, 10])])
async def test_the_token_is_empty_just_when_nothing_is_left(api, count, lengths):
    await api.put_items(items=numbered(count))
    assert list(map(len, await all_pages(api.recommend))) == lengths


async def test_caps_hold_on_each_page_and_lose_nothing(api):
    await api.put_items(items=numbered(14, brand=lambda n: n % 2))
    pages = await all_pages(api.trending, max_per=[{"attribute": "brand", "count": 2}])
    assert list(map(len, pages)) == [4, 4, 4, 2] and len({name for page in pages for name in page}) == 14


async def test_a_chain_of_pages_ends_at_its_limit(api):
    await api.put_items(items=numbered(limits.PAGED_ITEMS + 1))
    pages = await all_pages(api.trending, limit=1000, diversity=0)
    assert len({name for page in pages for name in page}) == limits.PAGED_ITEMS


async def test_a_damaged_token_is_refused_by_name(api):
    await api.put_items(items=numbered(30))
    rng, token = random.Random(2), (await api.recommend())["next_page_token"]
    damaged = [token[:cut] for cut in range(1, len(token))] + [token + "AAAA", "é", " ", "=" * 4, "A" * 60_000]
    damaged += [token[:at] + ("B" if token[at] == "A" else "A") + token[at + 1 :] for at in range(len(token) - 1)]
    damaged += [base64.urlsafe_b64encode(rng.randbytes(rng.randint(1, 90))).decode() for _ in range(200)]
    damaged += [page_tokens.encode(np.array([5, key]).tobytes()) for key in (0, -1)] + [page_tokens.encode(b"odd")]
    damaged.append((await api.list_items(limit=1))["next_page_token"])
    for bad in damaged:
        with pytest.raises(InvalidArgument, match="page_token"):
            await api.recommend(page_token=bad)
    strangers = page_tokens.encode(np.array([1, 1, 2**63 - 1]).tobytes())
    assert len(ids(await api.recommend(page_token=strangers))) == 10
