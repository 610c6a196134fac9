"""How often and how lately the visitor had each of their own items, and whether it is due."""

from recascade.contracts.features import ITEM, USER
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import row_of
from recascade_candidates.cooccurrence.popularity import latest_time
from recascade_candidates.request import Request

_DAY = 86_400


@kernel
def _decayed_share(visits: int, all_visits: int, kept: float) -> float:
    held, total, weight = 0.0, 1e-9, 1.0
    for back in range(min(all_visits, 32)):
        held, total, weight = held + weight * (visits >> back & 1), total + weight, weight * kept
    return held / total


@request_kernel
def measure(request: Request) -> None:
    if not len(request.habits):
        return
    out, now, returns, days = request.features, latest_time(request.state.popularity), 0, 0
    for habit in request.habits:
        returns, days = returns + habit.days - 1, days + habit.days
        i, visits, all_visits = row_of(request.places, habit.key), i64(habit.visits), i64(habit.all_visits)
        if not 0 <= i < request.size:
            continue
        out[ITEM.habit_days, i], out[ITEM.habit_share, i] = habit.days, habit.days / max(all_visits, 1)
        out[ITEM.habit_slow, i] = _decayed_share(visits, all_visits, 0.95)
        out[ITEM.habit_medium, i] = _decayed_share(visits, all_visits, 0.8)
        out[ITEM.habit_fast, i] = _decayed_share(visits, all_visits, 0.4)
        out[ITEM.habit_idle_visits, i] = habit.idle_visits + 1
        out[ITEM.habit_idle_days, i] = idle = max(now - habit.last, 0) / _DAY
        if habit.days > 1:
            out[ITEM.habit_gap_days, i] = gap = max((i64(habit.last) - habit.first) / _DAY / (habit.days - 1), 0.5)
            out[ITEM.habit_due, i] = idle / gap
    request.user_features[USER.visits] = request.habits[0].all_visits
    request.user_features[USER.repeat_share] = returns / max(days, 1)
