"""Hot lists, and the clock that ages them. Time is counted in ticks, one per touch, never by the wall clock."""

import math
from typing import NamedTuple

import numpy as np

from recascade.kernels.jit import i64, kernel
from recascade.kernels.key_table import SLOT, put, row_of
from recascade_candidates.cooccurrence.layout import GROUP_HORIZON, HORIZONS, HOT_LENGTH, MOST_GROUPS

CLOCK = np.dtype([(name, "<i8") for name in ("tick", "base", "marks", "groups")])
"""Now; the tick as of which hot counts are stated; the marks in use; the groups that have counts."""
CLOCK_MARK = np.dtype([("time", "<i8"), ("tick", "<i8")])
"""The tick at which the traffic reached a time."""
HOT = np.dtype([("row", "<i4"), ("score", "<f4")])
MEMBERS = np.dtype([("group", "<u4"), ("count", "<i4")])
"""Members of a group that has no counts yet. Rivals for a slot wear each other down, so the table never grows."""
_RECENT, _YOUNG_LOG = 32, 1000


class Popularity(NamedTuple):
    clock: np.ndarray
    marks: np.ndarray
    rates: np.ndarray
    """1 / half-life, in ticks, for each horizon."""
    lists: np.ndarray
    """HOT records, best first, padded with score 0: a list for each horizon and then one for each group."""
    masses: np.ndarray
    """The sum of all scores behind each list."""
    groups: np.ndarray
    """A key table from a group to its list."""
    recent: np.ndarray
    """The times of the latest touches."""


def decay_rates(popularity_events: int) -> np.ndarray:
    """Half-lives follow the size of the log, so that they mean as much to a small shop as to a busy site."""
    shortest = max(popularity_events / 2000, 40)
    return np.array([1 / (shortest * 6**horizon) for horizon in range(HORIZONS - 1)] + [0.0])


def new_popularity() -> Popularity:
    lists = HORIZONS + MOST_GROUPS
    return Popularity(
        np.zeros(1, CLOCK),
        np.zeros(4096, CLOCK_MARK),
        decay_rates(0),
        np.zeros((lists, HOT_LENGTH), HOT),
        np.zeros(lists),
        np.zeros(2 * MOST_GROUPS, SLOT),
        np.zeros(_RECENT, np.int64),
    )


@kernel
def _stretch(clock: np.ndarray, marks: np.ndarray, time: int) -> tuple[int, int]:
    """The ticks at which the traffic reached `time` and moved past it. The second is now if it has not."""
    low, high = 0, clock[0].marks
    if high == 0 or time >= marks[high - 1].time:
        return marks[max(high - 1, 0)].tick, clock[0].tick
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if marks[middle].time > time else (middle + 1, high)
    return marks[low - 1].tick if low else 0, marks[low].tick


@kernel
def tick_at(clock: np.ndarray, marks: np.ndarray, time: int) -> int:
    """The latest tick that fits `time`. So a late event arrives aged."""
    return _stretch(clock, marks, time)[1]


@kernel
def _advance(clock: np.ndarray, marks: np.ndarray, recent: np.ndarray, time: int) -> None:
    """The clock follows the median of the latest times, so a few events dated years apart do not move it."""
    now = clock[0]
    recent[now.tick % _RECENT] = time
    now.tick += 1
    if now.tick % _RECENT:
        return
    median = 0
    for candidate in recent:
        later = 0
        for other in recent:
            later += other >= candidate
        if 2 * later > _RECENT:
            median = max(median, candidate)
    if now.marks and median <= marks[now.marks - 1].time:
        return
    if now.marks == len(marks):
        now.marks = _thin(marks, now.tick)
    marks[now.marks].time, marks[now.marks].tick = median, now.tick
    now.marks += 1


@kernel
def wind(popularity: Popularity, times: np.ndarray, wall_clock: int) -> None:
    """Run a new clock through the sorted times of all the touches, which may then be applied in any order."""
    clock, marks, recent = popularity.clock, popularity.marks, popularity.recent
    for time in times:
        _advance(clock, marks, recent, min(i64(time), wall_clock))
    clock[0].base = clock[0].tick


@kernel
def _thin(marks: np.ndarray, tick: int) -> int:
    """Keep marks that are 1% of their age apart. Returns how many."""
    kept = 1
    for i in range(1, len(marks)):
        if 100 * (marks[i].tick - marks[kept - 1].tick) >= tick - marks[i].tick:
            marks[kept] = marks[i]
            kept += 1
    return kept


@kernel
def _promote(lists: np.ndarray, which: int, row: int, score: float) -> None:
    """Scores only rise, since decay is a growing weight on later events, so this keeps a list exact."""
    place = HOT_LENGTH - 1
    if score <= lists[which, place].score:
        return
    for i in range(HOT_LENGTH):
        if lists[which, i].row == row or lists[which, i].score == 0:
            place = i
            break
    while place and lists[which, place - 1].score < score:
        lists[which, place] = lists[which, place - 1]
        place -= 1
    lists[which, place].row, lists[which, place].score = row, score


@kernel
def _rebase(popularity: Popularity, items: np.ndarray) -> None:
    """Restate all scores as of now, before the growing weights overflow."""
    now = popularity.clock[0]
    for which in range(HORIZONS + now.groups):
        decay = math.exp2((now.base - now.tick) * popularity.rates[which if which < HORIZONS else GROUP_HORIZON])
        popularity.masses[which] *= decay
        for i in range(HOT_LENGTH):
            popularity.lists[which, i].score *= decay
        for row in range(len(items) if which < HORIZONS else 0):
            items[row].hot[which] *= decay * (items[row].hot[which] * decay > 1e-20)
    now.base = now.tick


@kernel
def admit(popularity: Popularity, members: np.ndarray, joined: np.ndarray, least: int) -> None:
    """Count new members. A group that reaches `least` gets counts of its own."""
    now = popularity.clock[0]
    for group in joined:
        if now.groups == MOST_GROUPS or row_of(popularity.groups, i64(group)) >= 0:
            continue
        slot = members[group % len(members)]
        if slot.count == 0:
            slot.group = group
        slot.count += 1 if slot.group == group else -1
        if slot.group == group and slot.count >= least:
            put(popularity.groups, i64(group), HORIZONS + now.groups)
            now.groups += 1
            slot.count = 0


@kernel
def _mean_decay(half_lives: float) -> float:
    """The mean of 2^-t, for t from 0 to so many half-lives."""
    exponent = half_lives * math.log(2.0)
    return -math.expm1(-exponent) / exponent if exponent > 0 else 1.0


@kernel
def heat(
    popularity: Popularity,
    items: np.ndarray,
    popularity_events: np.ndarray,
    rows: np.ndarray,
    owners: np.ndarray,
    wall_clock: int,
    wound: bool,
) -> None:
    """Apply touches, in time order unless the clock is already `wound` past them.

    `rows` are their items, and `owners` the rows that count them in their groups, or -1.
    """
    clock, marks, rates, lists, masses, groups, recent = popularity
    now = clock[0]
    for i in range(len(popularity_events)):
        if owners[i] < 0:
            continue
        touch, item = popularity_events[i], items[owners[i]]
        time = min(i64(touch.time), wall_clock)
        if touch.group == 0 and not wound:
            _advance(clock, marks, recent, time)
            if (now.tick - now.base) * rates[0] > 40:
                _rebase(popularity, items)
        reached, tick = _stretch(clock, marks, time)
        # A rebuild has lost the order within a stretch, so each touch there gains the mean over the whole of it.
        spread = tick - reached if wound else 0
        item.born = min(item.born, tick - spread // 2) if item.born else tick - spread // 2
        first, end = (GROUP_HORIZON, GROUP_HORIZON + 1) if touch.group else (0, HORIZONS)
        for horizon in range(first, end):
            which = row_of(groups, i64(touch.group)) if touch.group else horizon
            gain = math.sqrt(touch.weight) * math.exp2(max((tick - now.base) * rates[horizon], -60.0))
            gain *= _mean_decay(spread * rates[horizon])
            item.hot[horizon] += gain
            masses[which] += gain
            _promote(lists, which, rows[i], item.hot[horizon])


@kernel
def decay_to_now(popularity: Popularity, horizon: int) -> float:
    """What turns a stored hot count, which is as of the base tick, into the present one."""
    now = popularity.clock[0]
    return math.exp2((now.base - now.tick) * popularity.rates[horizon])


@kernel
def latest_time(popularity: Popularity) -> int:
    """Now by the traffic's clock, in Unix seconds."""
    latest = 0
    for time in popularity.recent:
        latest = max(latest, time)
    return latest


@kernel
def least_users(popularity: Popularity) -> int:
    """An item with fewer users is not popular at all, so a preview moves nothing. A young log has no choice."""
    return 2 if popularity.clock[0].tick >= _YOUNG_LOG else 0
