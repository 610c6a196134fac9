"""Computes the features that `recascade.contracts.features` declares. Every module here is a `FeatureGroup`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Protocol, cast

from recascade_candidates.request import Request


class FeatureGroup(Protocol):
    def measure(self, request: Request) -> None:
        """A kernel that fills its own rows of `request.features`, or entries of `request.user_features`.

        They start at 0, and end finite, for every candidate whichever source found it. Groups run in any order.
        """


def feature_groups() -> list[FeatureGroup]:
    return [cast(FeatureGroup, import_module(f"{__name__}.{module.name}")) for module in iter_modules(__path__)]
