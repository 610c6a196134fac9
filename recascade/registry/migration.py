"""What becomes of a format-1 store's models and counts, none of which this release can use."""

from typing import Any

from recascade.registry.models import DOCUMENT, ask_for_training
from recascade.store.documents import delete_document, update_json
from recascade.store.protocol import Store


def retire_format_1(store: Store) -> None:
    """Keep the record of past trainings, drop their files, and ask for a new model. It may be repeated."""
    if update_json(store, DOCUMENT, dict[str, Any], _retired):
        ask_for_training(store)
    delete_document(store, "checkpoint")
    for name in store.list_files():
        if name.startswith(("model-", "checkpoint-")):
            store.delete_file(name)


def _retired(models: dict[str, Any] | None) -> dict[str, Any] | None:
    if models is None:
        return None
    for record in models["records"]:
        record["kept"] = False
        if "learned_blend" in record:
            result = {"metrics": record.pop("verdict"), "champion": record.pop("rival")}
            record["tasks"] = {"recommend": result | {"learned": record.pop("learned_blend")}}
    return models | {"live": ""}
