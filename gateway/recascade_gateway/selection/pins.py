"""Where pinned items stand in a list."""

from collections.abc import Iterable


def free_places(positions: Iterable[int], offset: int) -> list[int]:
    """Places from 0, on a page that follows `offset` items, for rising positions. A taken place gives the next one."""
    places: list[int] = []
    for position in positions:
        places.append(max(position - 1 - offset, places[-1] + 1 if places else 0))
    return places


def pinned_order(places: list[int], scores: list[float]) -> tuple[list[int], list[float]]:
    """The order and the new scores of a list whose first items go to these places, or to its end if it is shorter.

    A pinned item takes the score of the one above it, so that scores never rise.
    """
    order, ordered = list(range(len(places), len(scores))), scores[len(places) :]
    for pin, place in enumerate(places):
        place = min(place, len(order))
        order.insert(place, pin)
        ordered.insert(place, ordered[place - 1] if place else 1.0)
    return order, ordered
