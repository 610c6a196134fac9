"""Scenarios and experiments that are edited through the API."""

import asyncio
import logging

import pytest

from recascade.client import Client
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_gateway.routes.config import Scenario
from recascade_gateway.rules import book
from tests.harness import Server, ids, in_process, run
from tests.lists.support import numbered

ARMS = [{"name": "a"}, {"name": "b", "scenario": "short"}]
OPTIONS = {
    "limit": 3,
    "include_seen": False,
    "filters": [
        {"attribute": "price", "min": 2, "max": 7.5},
        {"attribute": "publish_time", "none_of": ["2020-01-01T00:00:00Z"]},
    ],
    "boosts": [{"filter": {"attribute": "publish_time", "min": "2024-05-01T00:00:00Z"}, "factor": 2}],
    "pins": [{"item_id": "i7", "position": 1}],
}


@pytest.fixture
async def api(tmp_path):
    async with in_process(tmp_path / "store", scenarios={"fixed": {"limit": 2}}) as opened:
        await opened.put_items(items=numbered(12, price=lambda n: n))
        yield opened


async def eventually(holds):
    async with asyncio.timeout(60):
        while not await holds():
            await asyncio.sleep(0.05)


async def test_every_gateway_follows_an_edit(store_location):
    async with in_process(store_location) as one, in_process(store_location) as other:

        async def length_is(length, **fields):
            try:
                return len(ids(await other.recommend(scenario="home", **fields))) == length
            except InvalidArgument:
                return length is None

        await one.put_items(items=numbered(12))
        for limit in (3, 5):
            await one.put_scenario(name="home", limit=limit)
            assert len(ids(await one.recommend(scenario="home"))) == limit
            await eventually(lambda limit=limit: length_is(limit))
        await one.delete_scenario(name="home")
        await eventually(lambda: length_is(None))


async def test_a_stale_editor_is_refused_and_a_save_can_be_undone(api):
    first = await api.put_scenario(name="home", etag="", **OPTIONS)
    with pytest.raises(FailedPrecondition, match="exists already"):
        await api.put_scenario(name="home", etag="", limit=9)
    second = await api.put_scenario(name="home", etag=first["etag"], limit=4)
    assert await api.put_scenario(name="home", etag=first["etag"], limit=4) == second  # A retry.
    for call, fields in ((api.put_scenario, {"limit": 5}), (api.delete_scenario, {})):
        with pytest.raises(FailedPrecondition, match="was changed"):
            await call(name="home", etag=first["etag"], **fields)
    assert await api.put_scenario(**first | {"etag": second["etag"]}) == first
    assert (await api.list_scenarios())["scenarios"][1] == first
    for _ in range(2):
        assert await api.delete_scenario(name="home", etag=first["etag"]) == {}


async def test_editors_at_once_lose_nothing_and_only_one_wins_a_name(store_location):
    async with in_process(store_location) as one, in_process(store_location) as other:
        editors = [one, other] * 4
        await asyncio.gather(*(api.put_scenario(name=f"s{n}", limit=n + 1) for n, api in enumerate(editors)))
        scenarios = (await one.list_scenarios())["scenarios"]
        assert [each["limit"] for each in scenarios] == list(range(1, 9))
        edits = (api.put_scenario(name="s0", etag=scenarios[0]["etag"], limit=n + 20) for n, api in enumerate(editors))
        (won,) = [each for each in await asyncio.gather(*edits, return_exceptions=True) if isinstance(each, dict)]
        assert (await other.list_scenarios())["scenarios"][0] == won


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": ""}, "name is empty"),
        ({"limit": 1001}, "limit"),
        ({"diversity": "NaN"}, "diversity"),
        ({"seen_actions": ["bought twice"]}, r"seen_actions\[0\]"),
        ({"filters": [{"attribute": "price"}]}, r"filters\[0\] has no condition"),
        ({"filters": [{"attribute": "price", "min": "soon"}]}, r"filters\[0\].min"),
        ({"boosts": [{"factor": 2}]}, r"boosts\[0\].filter"),
        ({"pins": [{"item_id": "a"}]}, r"pins\[0\].position"),
    ],
)
async def test_a_scenario_that_no_request_could_use_is_not_stored(api, fields, message):
    with pytest.raises(InvalidArgument, match=message):
        await api.put_scenario(**{"name": "bad"} | fields)
    assert [each["name"] for each in (await api.list_scenarios())["scenarios"]] == ["fixed"]


async def test_the_configs_rules_are_read_only_and_stored_ones_are_bounded(api, monkeypatch):
    assert [(each["limit"], each["read_only"]) for each in (await api.list_scenarios())["scenarios"]] == [(2, True)]
    for call in (api.put_scenario, api.delete_scenario):
        with pytest.raises(FailedPrecondition, match="read-only"):
            await call(name="fixed")
    monkeypatch.setattr(book, "MOST_BYTES", 100)
    with pytest.raises(InvalidArgument, match="delete some first"):
        await api.put_scenario(name="large", exclude_item_ids=["x" * 100])


async def test_a_typo_is_a_warning_and_never_fails_a_request(api, tmp_path, caplog):
    options = {
        "boosts": [{"filter": {"attribute": "prise", "max": 3}, "factor": 2}],
        "max_per": [{"attribute": "brand", "count": 1}],
        "pins": [{"item_id": "soon", "position": 1}],
    }
    warnings = (await api.put_scenario(name="home", **options))["warnings"]
    assert ["did you mean 'price'" in warnings[0], "'brand'" in warnings[1], "'soon'" in warnings[2]] == [True] * 3
    assert len(ids(await api.recommend(scenario="home"))) == 10
    with caplog.at_level(logging.WARNING):
        async with in_process(tmp_path / "store", scenarios={"fixed": options}) as restarted:
            assert len(ids(await restarted.recommend(scenario="fixed"))) == 10
    assert "the scenario 'fixed': no item has the attribute 'prise'" in caplog.text


async def test_an_experiment_needs_its_scenarios_and_keeps_them(api):
    with pytest.raises(InvalidArgument, match="'short'"):
        await api.put_experiment(name="length", arms=ARMS)
    await api.put_scenario(name="short", limit=1)
    for arms, message in ((ARMS[:1], "arms"), ([ARMS[0]] * 2, "name of its own"), ([*ARMS, {"weight": 0}], r"arms\[2")):
        with pytest.raises(InvalidArgument, match=message):
            await api.put_experiment(name="length", arms=arms)
    stored = await api.put_experiment(name="length", arms=ARMS)
    assert (await api.list_scenarios())["experiments"] == [stored]
    answers = [await api.recommend(user_id=str(n)) for n in range(30)]
    assert {(each["arm"], len(each["items"])) for each in answers} == {("a", 10), ("b", 1)}
    with pytest.raises(InvalidArgument, match="split the same requests"):
        await api.put_experiment(name="another", arms=ARMS)
    with pytest.raises(FailedPrecondition, match="the experiment 'length' uses 'short'"):
        await api.delete_scenario(name="short")
    await api.delete_experiment(name="length")
    await api.delete_scenario(name="short")
    assert (await api.recommend(user_id="1"))["arm"] == ""


async def test_stored_rules_that_a_new_config_undermines_break_no_request(tmp_path):
    before = {"scenarios": {"short": {"limit": 1}}, "events": {"actions": {"wish": 2}}}
    async with in_process(tmp_path, **before) as api:
        await api.put_items(items=numbered(12))
        await api.put_scenario(name="home", seen_actions=["wish"])
        await api.put_experiment(name="length", arms=ARMS)
    async with in_process(tmp_path) as api:
        answers = [await api.recommend(user_id=str(n), scenario=name) for n in range(9) for name in ("", "home")]
        assert {len(each["items"]) for each in answers} == {10}
        rules = await api.list_scenarios()
        assert "'wish'" in rules["scenarios"][0]["warnings"][0]
        assert rules["experiments"][0]["warnings"][0].startswith("suspended")
        await api.delete_experiment(name="length")
        assert (await api.list_scenarios())["experiments"] == []


async def test_an_experiment_starts_a_new_run_just_when_its_visitors_get_something_else(store):
    rules, runs = book.RuleBook(store, {}, {}), []
    experiment = book.Experiment.model_validate({"arms": ARMS})

    async def edit(scenarios=(), experiments=()):
        await rules.edit(lambda stored: (stored.scenarios.update(scenarios), stored.experiments.update(experiments)))
        runs.append(rules.current.runs["length"])

    await edit({"short": Scenario(limit=1)}, {"length": experiment})
    await edit({"other": Scenario(limit=2), "short": Scenario(limit=1)}, {"length": experiment})
    await edit({"short": Scenario(limit=2)})
    await rules.edit(lambda stored: stored.experiments.clear())
    await edit(experiments={"length": experiment})
    assert runs[0] == runs[1] and len(set(runs)) == 3


def test_rules_cross_both_transports_and_a_backup(tmp_path):
    with Server(tmp_path / "store") as server, Client(server.address) as client:
        server.post("/v1/items", items=numbered(12, price=lambda n: n))
        stored = server.call("PUT", "/v1/scenarios/home%2Fpage", json=OPTIONS)
        assert (stored["name"], stored["filters"][0]["max"], stored["warnings"]) == ("home/page", 7.5, [])
        assert server.call("PUT", "/v1/scenarios/home%2Fpage", json=stored) == stored
        assert client.recommend(scenario="home/page").item_ids[0] == "i7"
        assert client.list_scenarios().scenarios[0]["etag"] == stored["etag"]
        assert server.http.delete("/v1/scenarios/home%2Fpage", params={"etag": "old"}).status_code == 400
    run("backup", tmp_path / "backup", "--store", tmp_path / "store")
    run("restore", tmp_path / "backup", "--store", tmp_path / "restored")

    async def restored():
        async with in_process(tmp_path / "restored") as api:
            return (await api.list_scenarios())["scenarios"]

    assert asyncio.run(restored()) == [stored]
