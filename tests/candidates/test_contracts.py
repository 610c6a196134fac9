"""What every source, feature and encoder promises."""

from types import SimpleNamespace

import numpy as np
import pytest

from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import StoredItem
from recascade.contracts.cascade import RankQuery
from recascade.contracts.errors import DataLoss, Unavailable
from recascade.contracts.features import COUNT, ITEM, ITEM_FEATURES, USER, USER_FEATURES
from recascade.contracts.ids import item_keys
from recascade.contracts.tasks import TASKS, Source, Task
from recascade.interactions.logs import GroupFinder
from recascade.interactions.profiles import parse_profile
from recascade.registry import array_file
from recascade.registry.models import file_name
from recascade.serving.rpc import packing
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydration.queries import query_for
from recascade_gateway.hydration.visitor import NEVER
from recascade_gateway.routes.options import Options
from recascade_ranking.ranker import Ranker
from tests.candidates.support import QUICK, START, Event, World, tasteful

SOURCES = sorted({source for spec in TASKS.values() for source in spec.sources})
NAMES = [f"t{taste}-{place}" for taste in range(8) for place in range(25)]
EVEN = (ItemFilter("parity", any_of=("0",)),)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Views, ratings and orders, and one visitor who has done some of everything."""
    world = World(tmp_path_factory.mktemp("shop"), **QUICK, groups={"min_users": 2, "shrinkage": 1})
    world.put([StoredItem(name, f"kind{name[1]} {name}", attributes={"parity": n % 2}) for n, name in enumerate(NAMES)])
    world.put([StoredItem("t0-new", "kind0", attributes={"parity": 0}, publish_time=1000 * (START + 179_000))])
    world.repository.set_attributes({f"u:user{user}": {"team": str(user % 8)} for user in range(250)})
    log = tasteful(3000)
    world.add([e._replace(rating=3 + n % 3) if n % 5 == 0 else e for n, e in enumerate(log)])
    world.add(
        [e._replace(user=f"buyer-{e.user}", time=86_400 * (n // 1500), action="purchase") for n, e in enumerate(log)]
    )
    bought = [
        Event("user0", f"t0-{n}", 86_400 * day, "purchase") for day in range(-200, 0, 4) for n in (0, 2, 4, day % 7)
    ]
    world.add([*bought, Event("user0", "t0-6", 170_000, "dislike"), Event("user0", "t1-0", 170_000, "rating", 1)])
    world.add([Event("user0", "t0-24", 171_000), Event("user0", "t0-22", 171_060)])
    model = array_file.load(world.store, file_name(world.train().version))
    profile = parse_profile(world.store.read_profiles(["u:user0"])[0][0])
    groups = GroupFinder(world.settings.groups).of(profile.attributes)
    world.catalogue.sync()
    yield SimpleNamespace(
        world=world, model=model, activity=Activity(profile.interactions, groups), counts=world.rebuilt(),
        embeddings=EmbeddingStore.load("v", model, 2000), ranker=Ranker.load(model, world.settings.blend),
    )  # fmt: skip
    world.store.close()


def query_of(shop, task, seed="t0-8", **options):
    if TASKS[task].seeded:
        options |= {"route": "similar", "seeds": np.array(item_keys([seed]))}
    options |= {"seen_since": NEVER} if task == Task.AGAIN else {"task": task}
    query = query_for(shop.activity, Options(**options), shop.world.event_weights, shop.world.settings.staging, 0)
    assert query.task == task
    return query


def retrieved(shop, query):
    retriever = Retriever(shop.world.settings.retrieval, 1)
    return retriever.retrieve(query, shop.world.catalogue, shop.counts, shop.embeddings)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_a_source_gives_distinct_eligible_items_within_its_quota(shop, source, monkeypatch):
    task = next(task for task, spec in TASKS.items() if source in spec.sources)
    monkeypatch.setitem(TASKS, task, TASKS[task]._replace(sources={source: 0.25}))
    query = query_of(shop, task, filters=EVEN)
    first = retrieved(shop, query)
    keys = first.keys.tolist()
    assert 0 < len(set(keys)) == len(keys) <= 10
    assert set(keys) <= set(item_keys([*NAMES[::2], "t0-new"])) - set(query.blocked.tolist())
    assert (first.sources & (source | Source.GROUP)).all()
    assert retrieved(shop, query).keys.tolist() == keys
    assert keys[0] not in retrieved(shop, query._replace(blocked=np.r_[query.blocked, keys[0]])).keys


def test_every_feature_is_finite_and_is_computed_for_some_list(shop):
    used, user_used = np.zeros(len(ITEM), bool), np.zeros(len(USER), bool)
    for query in (*(query_of(shop, task) for task in Task), query_of(shop, Task.TOGETHER, "t0-new")):
        found = retrieved(shop, query)
        inputs, context = shop.ranker.inputs(RankQuery(query.task, query.stage, query.history, found, 10, 0, None))
        assert np.isfinite(inputs).all() and np.isfinite(context).all() and np.isfinite(found.features).all()
        assert (found.features[[feature.scaling == COUNT for feature in ITEM_FEATURES.values()]] >= 0).all()
        used, user_used = used | found.features.any(axis=1), user_used | (found.user_features != 0)
    assert [
        name
        for name, computed in zip((*ITEM_FEATURES, *USER_FEATURES), (*used, *user_used), strict=True)
        if not computed
    ] == []


@pytest.mark.parametrize("task", Task)
def test_features_do_not_depend_on_the_source_or_the_wire(shop, task):
    query = query_of(shop, task, explain=True)
    found = retrieved(shop, query)
    given = retrieved(shop, query._replace(given=found.keys[::-1].copy()))
    assert given.features[:, ::-1] == pytest.approx(found.features, 1e-4)
    sent = retrieved(shop, packing.unpack_query(packing.pack_query(query)))
    received = packing.split_arrays(packing.join_arrays(sent), "v", sent.reasons.tobytes())
    assert all(map(np.array_equal, received, found))


def test_the_encoder_puts_users_and_new_items_beside_their_like(shop):
    encoder, items, query = shop.embeddings.encoder, shop.embeddings.items, query_of(shop, Task.RECOMMEND)
    user, rows = np.empty(items.encoded.shape[1], np.float32), shop.embeddings.rows_of(query.history["key"])
    encoder.from_arrays(encoder.arrays()).encode_user(items.encoded, rows, query.history, query.groups, user)
    assert user[-1] == 1 and np.linalg.norm(user[:-1]) == pytest.approx(1, 1e-3)
    (new,) = shop.embeddings.rows_of(np.array(item_keys(["t0-new"])))
    assert items.encoded[new, -1] == 0
    for vector in (user, items.encoded[new]):
        assert set(items.keys[np.argsort(-items.encoded @ vector)[:10]]) <= set(item_keys([*NAMES[:25], "t0-new"]))


def test_a_model_or_a_peer_with_other_features_is_refused(shop):
    other = shop.model._replace(facts=shop.model.facts | {"schema": 1})
    for load in (lambda: Ranker.load(other, shop.world.settings.blend), lambda: EmbeddingStore.load("v", other, 0)):
        with pytest.raises(DataLoss, match="other features"):
            load()
    query = query_of(shop, Task.RECOMMEND)
    packed = packing.pack_query(query)
    packed.schema += 1
    with pytest.raises(Unavailable, match="other features"):
        packing.unpack_query(packed)
    with pytest.raises(Unavailable, match="other features"):
        packing.split_arrays(b"\0" + packing.join_arrays(retrieved(shop, query)), "v")
