"""The baseline's model: `implicit` ALS with 64 factors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.bench import DataSet, say

FACTORS = 64
ITERATIONS = 2
"""Few, because only its speed of serving is compared, which they do not change."""


class Model(NamedTuple):
    item_ids: np.ndarray
    item_factors: np.ndarray
    user_factors: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    """The last three are for the data set's `asked_users` only, in their order."""

    @classmethod
    def load(cls, path: Path | str) -> "Model":
        return cls(**np.load(path))

    def histories(self) -> csr_matrix:
        shape = (len(self.user_factors), len(self.item_ids))
        return csr_matrix((np.ones(len(self.indices), np.float32), self.indices, self.indptr), shape)

    def als(self) -> AlternatingLeastSquares:
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(factors=FACTORS)
        als.user_factors, als.item_factors = self.user_factors, self.item_factors
        return als


def rows_of(ids: pl.Series, known: list[str]) -> np.ndarray:
    return ids.replace_strict(known, range(len(known)), return_dtype=pl.Int32).to_numpy()


def interactions(events: pl.DataFrame, users: list[str], items: list[str]) -> csr_matrix:
    """1 where a user has an event on an item."""
    cells = rows_of(events["user_id"], users), rows_of(events["item_id"], items)
    return csr_matrix((np.ones(len(events), np.float32), cells), (len(users), len(items))).sign()


def model_file(data: DataSet) -> Path:
    if not (path := data.work / "peers" / f"{data.name}.npz").exists():
        say(f"Training the baseline on {data.name}")
        matrix = interactions(data.events.select("user_id", "item_id").collect(), data.users, data.items)
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(factors=FACTORS, iterations=ITERATIONS, random_state=0)
            als.fit(matrix, show_progress=False)
        asked = rows_of(pl.Series(data.asked_users), data.users)
        model = Model(
            np.array(data.items), als.item_factors, als.user_factors[asked], matrix[asked].indptr, matrix[asked].indices
        )
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **model._asdict())
    return path
