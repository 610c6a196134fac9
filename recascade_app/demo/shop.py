"""A generated shop with planted structure, for the demo, the tests and the benchmarks.

Every item belongs to one taste, and every taste to one department. A user shops mostly in their own taste, which leans
on their country. Popularity follows Zipf's law across tastes and within each. Items come in complementary pairs.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from recascade.contracts.errors import InvalidArgument
from recascade.interactions.records import DAY_MS

# Neighbouring products (first and second, third and fourth, ...) are bought together.
DEPARTMENTS = {
    "Coffee": ("Espresso Maker", "Coffee Grinder", "Pour-Over Kettle", "Coffee Dripper", "Milk Frother", "Latte Cup"),
    "Camping": ("Tent", "Groundsheet", "Sleeping Bag", "Camping Mat", "Camp Stove", "Mess Kit"),
    "Running": ("Running Shoes", "Running Socks", "Race Vest", "Soft Flask", "Track Jacket", "Track Trousers"),
    "Photography": ("Camera", "Zoom Lens", "Tripod", "Ball Head", "Flash", "Softbox"),
    "Gardening": ("Planter", "Potting Soil", "Garden Hose", "Spray Nozzle", "Pruning Shears", "Garden Gloves"),
    "Baking": ("Stand Mixer", "Mixing Bowl", "Cake Tin", "Cooling Rack", "Proofing Basket", "Dough Scraper"),
    "Audio": ("Turntable", "Record Brush", "Headphones", "Headphone Stand", "Amplifier", "Bookshelf Speaker"),
    "Cycling": ("Road Bike", "Bike Helmet", "Inner Tube", "Floor Pump", "Pannier", "Bike Rack"),
    "Stationery": ("Fountain Pen", "Bottled Ink", "Sketchbook", "Pencil Set", "Planner", "Page Markers"),
    "Yoga": ("Yoga Mat", "Mat Strap", "Yoga Block", "Bolster", "Leggings", "Yoga Top"),
    "Pets": ("Dog Lead", "Dog Collar", "Cat Tree", "Catnip Toy", "Aquarium", "Water Filter"),
    "Gaming": ("Games Console", "Controller", "Keyboard", "Gaming Mouse", "Board Game", "Card Sleeves"),
}
STYLES = ("Classic", "Compact", "Deluxe", "Everyday", "Featherweight", "Heritage", "Modern", "Pro", "Rugged", "Travel")
COLOURS = ("amber", "black", "coral", "cream", "green", "grey", "navy", "red", "silver", "teal", "white")
BRAND_STARTS = ("Alder", "Birch", "Cinder", "Dun", "Elm", "Fern", "Glen", "Hazel", "Iron", "Juni", "Kestrel", "Lark")
BRAND_ENDS = ("brook", "craft", "field", "haven", "line", "mark", "ridge", "stone", "vale", "works")
COUNTRIES = ("US", "GB", "DE", "FR", "JP", "BR")

ITEMS_PER_TASTE = 50
DAYS = 90
LOOKS_PER_SESSION = 4
STEP_SECONDS = 40
OWN_TASTE, SECOND_TASTE = 0.75, 0.15
"""Shares of sessions. The rest go to any taste, by its popularity."""
LOCAL_TASTE = 0.5
"""The share of users who live in the country that favours their taste."""
FUNNEL = ("view", "cart", "purchase", "purchase")
"""What one look at an item can lead to. The last step buys its complement."""
FUNNEL_DEPTHS = (0.72, 0.08, 0.07, 0.13)


class ShopFiles(NamedTuple):
    events: Path
    items: Path
    users: Path


@dataclass(frozen=True)
class Shop:
    events: pl.DataFrame
    """user_id, item_id, action, timestamp; in time order, ending within the last day."""
    items: pl.DataFrame
    """item_id, title, description, categories, brand, price."""
    users: pl.DataFrame
    """user_id, country, age."""
    user_tastes: np.ndarray
    """The planted taste of each row of `users`."""
    item_tastes: np.ndarray
    """The planted taste of each row of `items`."""
    complements: np.ndarray
    """For each row of `items`, the row that is bought with it; its own if there is none."""

    def write(self, folder: Path | str) -> ShopFiles:
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = ShopFiles(*(Path(folder, f"{name}.parquet") for name in ShopFiles._fields))
        for frame, path in zip((self.events, self.items, self.users), files, strict=True):
            frame.write_parquet(path)
        return files


def generate_shop(users: int = 2000, items: int = 600, events: int = 40000, seed: int = 0) -> Shop:
    """A shop of exactly these sizes. One seed gives one shop, except that its times end at the moment of the call."""
    if min(users, items, events) < 1:
        raise InvalidArgument("a shop needs at least one user, one item and one event")
    rng = np.random.default_rng(seed)
    tastes = min(items, max(len(DEPARTMENTS), items // ITEMS_PER_TASTE))
    places, item_tastes = np.divmod(np.arange(items), tastes)
    partners = (places ^ 1) * tastes + item_tastes
    complements = np.where(partners < items, partners, np.arange(items))
    taste_shares = rng.permutation(np.arange(1, tastes + 1) ** -0.6)
    taste_shares /= taste_shares.sum()
    user_tastes = rng.choice(tastes, users, p=taste_shares)

    item_frame = _describe_items(rng, item_tastes, places)
    user_frame = _describe_users(rng, user_tastes)
    sessions, item_rows, steps = _browse(rng, user_tastes, item_tastes, taste_shares, complements, events)
    log = pl.DataFrame({"user": sessions.users[sessions.of_event], "item": item_rows, "step": steps})
    log = log.with_columns(time=_times(rng, sessions.of_event)).sort("time", maintain_order=True)
    event_frame = pl.DataFrame(
        {
            "user_id": user_frame["user_id"].gather(log["user"]),
            "item_id": item_frame["item_id"].gather(log["item"]),
            "action": pl.Series(FUNNEL).gather(log["step"]),
            "timestamp": log["time"].cast(pl.Datetime("ms", "UTC")),
        }
    )
    return Shop(event_frame, item_frame, user_frame, user_tastes, item_tastes, complements)


def _pick(words: tuple[str, ...], positions: np.ndarray) -> pl.Series:
    return pl.Series(words).gather(positions % len(words))


def _describe_items(rng: np.random.Generator, tastes: np.ndarray, places: np.ndarray) -> pl.DataFrame:
    count, kinds = len(tastes), len(DEPARTMENTS["Coffee"])
    products = tastes % len(DEPARTMENTS) * kinds + places % kinds
    # Three brands to a taste, so that content says something about it beyond the department.
    brands = tastes + len(BRAND_STARTS) * rng.integers(3, size=count)
    usual_prices = rng.lognormal(3.6, 0.7, len(DEPARTMENTS) * kinds)
    words = pl.DataFrame(
        {
            "department": _pick(tuple(DEPARTMENTS), tastes),
            "product": _pick(sum(DEPARTMENTS.values(), ()), products),
            "style": _pick(STYLES, places // kinds + tastes // len(DEPARTMENTS)),
            "colour": _pick(COLOURS, rng.integers(len(COLOURS), size=count)),
            "brand": _pick(BRAND_STARTS, brands) + _pick(BRAND_ENDS, brands // len(BRAND_STARTS) + tastes),
            "price": np.round(np.ceil(usual_prices[products] * rng.lognormal(0, 0.25, count)) - 0.01, 2),
        }
    )
    lowered = (pl.col(name).str.to_lowercase() for name in ("product", "department"))
    return words.select(
        item_id=pl.format("item-{}", pl.int_range(1, count + 1)),
        title=pl.format("{} {} {}", "brand", "style", "product"),
        description=pl.format("{} {} for {}, in {}.", "style", *lowered, "colour"),
        categories=pl.concat_list("department", "product"),
        brand="brand",
        price="price",
    )


def _describe_users(rng: np.random.Generator, tastes: np.ndarray) -> pl.DataFrame:
    count = len(tastes)
    countries = np.where(rng.random(count) < LOCAL_TASTE, tastes, rng.integers(len(COUNTRIES), size=count))
    return pl.select(
        user_id=pl.format("user-{}", pl.int_range(1, count + 1)),
        country=_pick(COUNTRIES, countries),
        age=pl.Series(rng.triangular(18, 30, 75, count).astype(np.int64)),
    )


class _Sessions(NamedTuple):
    users: np.ndarray
    of_event: np.ndarray
    """Ascending: a session's events lie together."""


def _browse(
    rng: np.random.Generator,
    user_tastes: np.ndarray,
    item_tastes: np.ndarray,
    taste_shares: np.ndarray,
    complements: np.ndarray,
    events: int,
) -> tuple[_Sessions, np.ndarray, np.ndarray]:
    """The sessions, and each event's item row and step of the funnel."""
    depths = rng.choice(np.arange(1, len(FUNNEL) + 1, dtype=np.int8), events, p=FUNNEL_DEPTHS)
    depths = depths[: np.searchsorted(np.cumsum(depths), events) + 1]
    session_of_look = np.cumsum(rng.random(len(depths)) < 1 / LOOKS_PER_SESSION, dtype=np.int32)
    session_users = _session_users(rng, len(user_tastes), int(session_of_look[-1]) + 1)

    second_tastes = rng.choice(len(taste_shares), len(user_tastes), p=taste_shares)
    mood = rng.random(len(session_users))
    session_tastes = np.select(
        [mood < OWN_TASTE, mood < OWN_TASTE + SECOND_TASTE],
        [user_tastes[session_users], second_tastes[session_users]],
        rng.choice(len(taste_shares), len(session_users), p=taste_shares),
    )
    looked_at = _draw_items(rng, item_tastes, session_tastes[session_of_look])

    look_of_event = np.repeat(np.arange(len(depths), dtype=np.int32), depths)[:events]
    steps = _places_in_runs(look_of_event).astype(np.int8)
    item_rows = looked_at[look_of_event]
    last = steps == len(FUNNEL) - 1
    item_rows[last] = complements[item_rows[last]]
    return _Sessions(session_users, session_of_look[look_of_event]), item_rows, steps


def _session_users(rng: np.random.Generator, users: int, sessions: int) -> np.ndarray:
    """Everybody visits once if there are sessions enough; a few come back far more often than the rest."""
    keenness = rng.lognormal(0, 1, users)
    returning = rng.choice(users, max(0, sessions - users), p=keenness / keenness.sum())
    return rng.permutation(np.concatenate([np.arange(min(users, sessions)), returning])).astype(np.int32)


def _draw_items(rng: np.random.Generator, item_tastes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """One item row from each wanted taste, the k-th most popular with a chance near 1/k."""
    by_taste = np.lexsort((rng.random(len(item_tastes)), item_tastes)).astype(np.int32)
    sizes = np.bincount(item_tastes)
    ranks = ((sizes[wanted] + 1) ** rng.random(len(wanted))).astype(np.int64) - 1
    return by_taste[(np.cumsum(sizes) - sizes)[wanted] + ranks]


def _places_in_runs(ascending: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each run of equal values."""
    lengths = np.bincount(ascending)
    return np.arange(len(ascending)) - (np.cumsum(lengths) - lengths)[ascending]


def _times(rng: np.random.Generator, session_of_event: np.ndarray) -> np.ndarray:
    """Milliseconds since 1970, ending within the last day. A seed gives the same times of day at any hour."""
    starts = rng.integers(DAYS * DAY_MS, size=session_of_event[-1] + 1)
    times = starts[session_of_event] + _places_in_runs(session_of_event) * STEP_SECONDS * 1000
    return times + (int(datetime.now(UTC).timestamp() * 1000) - times.max()) // DAY_MS * DAY_MS
