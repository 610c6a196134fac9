"""The factors by which a request's boosts multiply its candidates' scores."""

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade_gateway.routes.options import Options

NO_FACTORS = np.zeros(0, np.float32)


def factors_of(catalogue: Catalogue, options: Options, keys: np.ndarray) -> np.ndarray:
    """One for each key, the largest being 1."""
    rows, factors = catalogue.table.find(keys), np.ones(len(keys))
    known = np.flatnonzero(rows >= 0)
    for condition, factor in options.boosts:
        factors[known[catalogue.passing(condition)[rows[known]]]] *= factor
    return (factors / factors.max(initial=1e-300)).clip(1e-20).astype(np.float32)


def beside_factors(diversity: float, factors: np.ndarray, limit: int) -> float:
    """Beside a strong boost all other relevance looks tiny, and variety alone would order the rest.

    So the odds, diversity / (1 - diversity), shrink by the least factor that the list will need.
    """
    scaled = diversity * float(np.sort(factors)[-limit:].min(initial=1))
    return scaled / (scaled + (1 - diversity))
