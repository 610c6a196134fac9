"""Candidate sources. Each is the module named after its `Source` flag, and a task lists those that it uses."""

from importlib import import_module
from typing import Protocol, cast

from recascade.contracts.tasks import Source
from recascade_candidates.request import Request


class CandidateSource(Protocol):
    def retrieve(self, request: Request, quota: int) -> None:
        """A kernel that passes its keys, best first, to `collecting.add_candidates`.

        So it adds at most `quota` items, all eligible, none blocked and none twice, and flags those already there.
        """


def source_of(flag: Source) -> CandidateSource:
    return cast(CandidateSource, import_module(f"{__name__}.{str(flag.name).lower()}"))
