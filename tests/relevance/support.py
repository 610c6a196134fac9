"""Generated shops and publishers with a known structure."""

import time
from contextlib import asynccontextmanager

import numpy as np

from recascade.catalogue.item import StoredItem
from tests.candidates.support import START, Event
from tests.harness import in_process

SETTINGS = {"towers": {"epochs": 4}, "retrieval": {"candidates": 60}, "lists": {"exploration": 0}}
GENRES = ("horror", "romance", "comedy", "western", "musical", "war")
HOUR = 3600


def now():
    """As `Event.time` counts it."""
    return time.time() - START


@asynccontextmanager
async def serving(world):
    async with in_process(world.folder, **world.sections) as api:
        yield api


def cinema(world):
    """Forty films of each genre. A viewer likes one genre, and tries and rates low one film of another."""
    random, chances = np.random.default_rng(0), 1 / np.arange(3, 43)
    films = [
        StoredItem(f"{genre}{n}", f"Film {genre[0]}{n}x ({1970 + n % 10})", categories=[genre])
        for genre in GENRES
        for n in range(40)
    ]
    world.put([*films, *(StoredItem(f"lookalike{n}", f"Film h0x returns {n} (1970)") for n in range(12))])
    events = [Event(f"stray{n}", f"lookalike{n}", n, "rating", 4) for n in range(12)]
    for user in range(900):
        liked = [f"{GENRES[user % 6]}{n}" for n in random.choice(40, 10, False, chances / chances.sum())]
        events += [Event(f"u{user}", film, 600 * user + 30 * n, "rating", 4 + n % 2) for n, film in enumerate(liked)]
        events.append(Event(f"u{user}", f"{GENRES[(user + 1) % 6]}{user % 37}", 600 * user + 400, "rating", 1))
    world.add(events)


KINDS = {"iron": "spray", "tent": "pegs", "printer": "ink", "guitar": "strings"}


def hardware(world):
    """Shoppers compare things of a kind, and buy one with its complement. Model 19 of each has never been sold."""
    random, events = np.random.default_rng(0), []
    world.put(
        [
            StoredItem(f"{kind}{n}", f"{kind} model{kind[:2]}{n}", categories=[kind])
            for kind in (*KINDS, *KINDS.values())
            for n in range(20)
        ]
    )
    for user in range(1600):
        kind, start = list(KINDS)[user % 4], 900 * user
        compared = [f"{kind}{n}" for n in random.choice(19, 3, replace=False)]
        events += [Event(f"u{user}", item, start + 20 * n) for n, item in enumerate(compared)]
        bought = [compared[-1], f"{KINDS[kind]}{min(random.geometric(0.2) - 1, 18)}"]
        events += [Event(f"u{user}", item, start + 100, "purchase") for item in bought]
    world.add([*events, *(Event("twice", item, 0, "purchase") for item in ("iron0", "iron1"))])


def grocer(world):
    """Each customer comes weekly, buys milk each time, soap every fourth time, and two things on a whim."""
    random, end, events = np.random.default_rng(0), now() - HOUR, []
    for user in range(160):
        for week in range(20):
            soap = [f"soap{user % 10}"] * ((week + user) % 4 == 0)
            basket = [f"milk{user % 10}", *soap, *(f"whim{n}" for n in random.choice(300, 2, replace=False))]
            events += [
                Event(f"u{user}", item, end - 168 * HOUR * (19 - week) - 60 * user, "purchase") for item in basket
            ]
    world.add(events)


def newspaper(world):
    """A story every half hour for ten days, read mostly in its first hours. Returns each story's age in hours."""
    random, end, events = np.random.default_rng(0), now() - 60, []
    ages, appeal = np.arange(480)[::-1] / 2 + 0.25, random.lognormal(0, 0.7, 480)
    appeal[-4] = 12
    times = (1000 * (START + end - HOUR * ages)).astype(int).tolist()
    world.put([StoredItem(f"s{n}", f"topic{n % 4} story{n}", publish_time=at) for n, at in enumerate(times)])
    for ago in np.sort(random.uniform(0, 235, 7000))[::-1]:
        user = random.integers(1500)
        chances = (
            appeal * np.exp(np.minimum(ago - ages, 0) / 4) * (ages > ago) * (1 + 5 * (np.arange(480) % 4 == user % 4))
        )
        read = random.choice(480, 3, False, chances / chances.sum())
        events += [Event(f"u{user}", f"s{n}", end - HOUR * ago + 5 * step) for step, n in enumerate(read)]
    world.add(events)
    return {f"s{n}": age for n, age in enumerate(ages)}
