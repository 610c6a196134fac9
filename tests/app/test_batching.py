import asyncio

import pytest

from recascade.serving.batching import Batcher


@pytest.fixture
def sent():
    return []


@pytest.fixture
def batcher(sent):
    async def send(requests):
        sent.append(requests)
        if "held" in requests:
            await asyncio.Event().wait()
        return [ValueError(request) if request == "bad" else request.upper() for request in requests]

    return Batcher(send, most=8)


def test_a_lone_request_is_answered_without_a_turn_of_the_loop(batcher):
    async def ask():
        with pytest.raises(StopIteration, match="A"):
            batcher.soonest("a").send(None)

    asyncio.run(ask())


async def test_requests_that_come_together_share_a_batch_until_they_come_singly_again(batcher, sent):
    for letters in ("abc", "def", "g", "hi"):
        assert await asyncio.gather(*map(batcher.soonest, letters)) == list(letters.upper())
    assert ["".join(batch) for batch in sent] == ["a", "bc", "def", "g", "h", "i"]


async def test_a_request_that_fails_or_is_cancelled_leaves_the_others_their_answers(batcher):
    bad, good = await asyncio.gather(batcher.soonest("bad"), batcher.soonest("a"), return_exceptions=True)
    assert isinstance(bad, ValueError) and good == "A"
    held, behind = (asyncio.create_task(batcher.soonest(request)) for request in ("held", "b"))
    await asyncio.sleep(0)
    held.cancel()
    assert await behind == "B"
