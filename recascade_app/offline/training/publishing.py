"""Enters a trained model in the register, and deletes the files of models that are no longer kept."""

from itertools import takewhile

from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.registry.models import REMEMBERED, ModelRecord, Models, file_name, read_models, update_models
from recascade.store.protocol import Store


def publish_model(store: Store, record: ModelRecord, bundle: ArrayFile, kept_models: int) -> None:
    """Only the holder of the training lease may."""

    def enter(models: Models) -> None:
        if record.promoted:
            # Models that were rolled back from must not be where the next rollback lands.
            for newer in takewhile(lambda other: other.version != models.live, reversed(models.records)):
                newer.kept = False
            models.switch_to(record.version)
        models.records.append(record)
        for old in [other for other in models.records if other.kept][:-kept_models]:
            old.kept = old.version == models.live
        models.records = [other for other in models.records[:-REMEMBERED] if other.kept] + models.records[-REMEMBERED:]
        models.requested, models.failure = 0, ""

    record.kept = record.promoted
    _delete_unkept_files(store)  # A training that died here left one, which may be taking up the room.
    if record.promoted:
        array_file.save(store, file_name(record.version), bundle)
    update_models(store, enter)
    _delete_unkept_files(store)


def _delete_unkept_files(store: Store) -> None:
    kept = {file_name(record.version) for record in read_models(store).records if record.kept}
    for name in store.list_files():
        if name.startswith(file_name("")) and name not in kept:
            store.delete_file(name)
