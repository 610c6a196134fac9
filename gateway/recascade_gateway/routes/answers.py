"""A finished list in the shape of the public API."""

from collections.abc import Container
from typing import Any

import numpy as np

from recascade.catalogue.item import Standing
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.public import item_dict
from recascade.contracts.cascade import STAGES
from recascade.contracts.tasks import Source
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.routes import page_tokens
from recascade_gateway.selection.kernels import listed_keys
from recascade_gateway.selection.slate import Slate

Answer = dict[str, Any]


def answer_of(slate: Slate, activity: Activity, catalogue: Catalogue, public: Container[str]) -> Answer:
    """`public` are the fields and attributes that a page may see."""
    options, choice = slate.options, slate.options.choice
    items: list[Answer] = [
        {"item_id": item_id, "score": score} for item_id, score in zip(slate.ids, slate.scores, strict=True)
    ]
    if options.explain:
        _explain(items, slate, activity, catalogue)
    if options.include_items:
        for item, row in zip(items, slate.rows().tolist(), strict=True):
            if row >= 0:
                item["item"] = item_dict(catalogue.item(row, options.filters), public if options.from_page else None)
    has_more = items and not slate.exhausted
    answer = {
        "items": items,
        "recommendation_id": slate.recommendation_id,
        "next_page_token": page_tokens.encode(options.shown.tobytes() + slate.packed_keys()) if has_more else "",
        "model_version": slate.model_version,
        "degraded": slate.degraded,
        "experiment": choice.experiment if choice else "",
        "arm": choice.arm if choice else "",
    }
    if options.route == "recommend":
        answer["stage"] = STAGES[slate.stage]
    elif options.route == "rank":
        answer["omitted"] = list(slate.omitted)
    return answer


def _explain(items: list[Answer], slate: Slate, activity: Activity, catalogue: Catalogue) -> None:
    """A page is told only of the items that it named itself, or that are in its session's own history."""
    options, variants, nameable = slate.options, catalogue.variants, None
    if options.from_page:
        own = np.concatenate((activity.visible_to_page()["key"], options.recent, options.seeds))
        nameable = set(listed_keys(variants, own).tolist())
    parents = listed_keys(variants, np.array(slate.keys, np.int64)).tolist()
    for item, parent, sources in zip(items, parents, slate.sources, strict=True):
        rows = [catalogue.row(key) for key in slate.reasons.get(parent, ()) if nameable is None or key in nameable]
        item["explanation"] = {
            "sources": [str(source.name).lower() for source in Source(sources)],
            "because_item_ids": [
                catalogue.ids[row] for row in rows if row >= 0 and catalogue.standings[row] != Standing.DELETED
            ],
        }
