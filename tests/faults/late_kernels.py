"""Uses every route on a store with two models, and prints the kernels that the warm-up had not compiled."""

import asyncio
import gc
import sys

from numba.core.dispatcher import Dispatcher

from recascade.registry.models import DOCUMENT, Models, read_models
from recascade.serving import telemetry
from recascade.store.documents import update_json
from recascade_app.maintenance.rebuild import rebuild
from recascade_app.runtime.stores import opened
from recascade_app.runtime.warming import warm_up
from tests.faults.support import until, wired
from tests.harness import settings_for


def compiled():
    kernels = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {
        f"{kernel.py_func.__module__}.{kernel.py_func.__name__}{signature}"
        for kernel in kernels
        for signature in kernel.signatures
    }


async def write(api, name):
    fields = {"title": "new tent", "categories": ["Camping"], "attributes": {"brand": "x", "price": 3}}
    await api.put_items(items=[{"item_id": name} | fields, {"item_id": f"{name}-red", "parent_id": name}])
    await api.patch_items(items=[{"item_id": "item-3", "title": f"{name} kettle"}])
    await api.put_users(users=[{"user_id": name, "attributes": {"country": "GB", "age": 30}}])
    await api.write_events(events=[{"user_id": name, "item_id": f"{name}-red", "rating": 4}])
    events = [{"session_id": name, "item_id": f"item-{n}", "context": {"device": "phone"}} for n in range(1, 9)]
    await api.write_events(events=[*events, {"user_id": "user-1", "item_id": "unknown", "action": "dislike"}])
    await asyncio.gather(*(api.write_events(events=[event]) for event in events))
    for fields in ({"action": "impression"}, {"action": "read", "progress": 0.5}, {"action": "purchase", "value": 9}):
        for _ in range(2):
            await api.write_events(events=[{"user_id": name, "item_id": f"item-{n}"} | fields for n in (10, 11)])


async def read(api, name):
    cheap = {"attribute": "price", "max": 50}
    for who in ({}, {"user_id": "user-1"}, {"user_id": name, "session_id": name}, {"recent_item_ids": ["item-1"]}):
        for options in (
            {},
            {"explain": True, "include_items": True, "diversity": 0, "context": {"country": "GB"}},
            {"filters": [cheap], "exclude_item_ids": ["item-2"], "seen_actions": ["purchase"]},
            {"filters": [{"attribute": "categories", "any_of": ["Camping"]}], "include_seen": True},
            {"boosts": [{"filter": cheap, "factor": 2}], "max_per": [{"attribute": "brand", "count": 1}]},
            {"pins": [{"item_id": "item-5", "position": 2}], "max_age_hours": 1e6, "include_out_of_stock": True},
        ):
            page = await api.recommend(**who, **options)
            await api.recommend(**who, **options, page_token=page["next_page_token"])
            await api.trending(**who, **options)
            for kind in ("ALIKE", "BOUGHT_TOGETHER"):
                await api.similar(item_ids=["item-1", name], kind=kind, **who, **options)
        await api.rank(item_ids=["item-1", name, "nothing"], keep_order=0.5, **who)
        together = {"item_ids": ["item-1"], "kind": "BOUGHT_TOGETHER", "min_support": 2}
        await api.lists(lists=[{"similar": together}, {"history": {}}, {"recommend": {}}], **who)
    for user in (name, "nobody"):
        await api.predict(user_id=user, item_ids=["item-1", "nothing"])
    for item in ("item-1", "nothing"):
        await api.neighbours(item_id=item)
    await api.get_user(user_id=name)
    await api.get_item(item_id=name)
    await api.list_items(search="tent")
    await api.stats()


async def delete(api, name):
    await api.merge_users(from_session_id=name, to_user_id=name)
    await api.delete_events(user_id=name, item_id="item-1")
    await api.delete_session(session_id=name)
    await api.delete_user(user_id=name)
    await api.delete_item(item_id=name)


async def use(location, wiring):
    reloads = telemetry.counters["checkpoint_loads"]
    with opened(settings := settings_for(location)) as store:
        async with wired(location, wiring) as api:
            for name in (f"{wiring}-before", f"{wiring}-after"):
                for step in (write, read, delete):
                    await step(api, name)
                if name.endswith("after"):
                    return
                models, reloaded = read_models(store), reloads.value
                models.live = next(record.version for record in models.records if record.version != models.live)
                update_json(store, DOCUMENT, Models, lambda _, models=models: models)
                rebuild(store, settings)

                async def swapped(live=models.live, reloaded=reloaded):
                    return (await api.stats())["model_version"] == live and reloads.value > reloaded

                await until(swapped, "the other model and the new checkpoint")


if __name__ == "__main__":
    warm_up()
    warm = compiled()
    assert warm
    for wiring in ("together", "apart"):
        asyncio.run(use(sys.argv[1], wiring))
    for kernel in sorted(compiled() - warm):
        print(kernel)
