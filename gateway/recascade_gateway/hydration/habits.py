"""What a visitor may come back to: what they have bought or, if they never have, what they met on several visits."""

import numpy as np

from recascade.contracts.cascade import HABIT, HEAD
from recascade.interactions.actions import DISLIKE, PURCHASE, RATING
from recascade.interactions.history import listed_key, seconds
from recascade.kernels.jit import i64, request_kernel
from recascade.kernels.key_table import put, row_of, scratch_slots

_KEPT_PER_VISIT = 0.9


@request_kernel
def habits_of(interactions: np.ndarray, variants: np.ndarray, dislikes: np.ndarray, blocked: np.ndarray) -> np.ndarray:
    """HABIT records from LAST_INTERACTION records, the most frequent and recent first."""
    action, most = i64(0), 0
    for interaction in interactions:
        days = 1 << 32 if interaction.action == PURCHASE else i64(interaction.days)
        if days > max(most, 1) and interaction.action != DISLIKE and interaction.action != RATING:
            action, most = i64(interaction.action), days
    latest = 0
    for interaction in interactions:
        latest = max(latest, i64(interaction.visit) * (interaction.action == action))
    habits, places, size = (
        np.zeros(len(interactions) + 1, HABIT),
        scratch_slots(len(interactions) + len(dislikes) + len(blocked)),
        0,
    )
    for item in dislikes:
        put(places, item.key, len(interactions))
    for key in blocked:
        put(places, key, len(interactions))
    for interaction in interactions:
        if interaction.action != action or (action != PURCHASE and interaction.days < 2):
            continue
        key, idle = listed_key(variants, interaction.key), latest - i64(interaction.visit)
        place = row_of(places, key)
        if place < 0:
            place, size = size, size + 1
            put(places, key, place)
            habits[place].key, habits[place].first, habits[place].idle_visits = key, interaction.first, idle
        habit = habits[place]
        habit.days, habit.all_visits = habit.days + interaction.days, latest
        habit.first, habit.last = min(habit.first, interaction.first), max(habit.last, seconds(interaction.time))
        habit.idle_visits = min(habit.idle_visits, idle)
        habit.visits |= (i64(interaction.visits) << min(idle, 32)) & 0xFFFFFFFF
    scores = np.empty(size)
    for place in range(size):
        scores[place] = -(habits[place].days * _KEPT_PER_VISIT ** min(habits[place].idle_visits, 500))
    return habits[np.argsort(scores, kind="mergesort")[:HEAD]]
