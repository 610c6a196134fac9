"""The candidate and ranking services as the gateway last found them."""

import asyncio
import logging

from recascade.contracts.cascade import NO_KEYS, CandidateService, CandidateStatus, RankingService
from recascade.contracts.errors import Unavailable

log = logging.getLogger(__name__)


class ServiceMonitor:
    def __init__(self, candidates: CandidateService, ranking: RankingService) -> None:
        self.candidates, self.ranking = candidates, ranking
        self.status = CandidateStatus("", NO_KEYS, 0, 0, 0.0)
        """The candidate service's latest answer."""
        self.health = {"candidates": True, "ranking": True}

    async def check(self) -> None:
        answers = await asyncio.gather(self.candidates.status(), self.ranking.status(), return_exceptions=True)
        for name, answer in zip(self.health, answers, strict=True):
            if isinstance(answer, BaseException) and self.health[name]:
                if isinstance(answer, Unavailable):
                    log.warning("lists are degraded: %s", answer)
                else:
                    log.error("the %s service failed on a bug", name, exc_info=answer)
            self.health[name] = not isinstance(answer, BaseException)
        if isinstance(answers[0], CandidateStatus):
            self.status = answers[0]
