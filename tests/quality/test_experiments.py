import random
from collections import Counter

import pytest

from recascade.contracts.errors import InvalidArgument
from recascade_app.runtime.settings import load_settings
from recascade_gateway.analytics.config import Arm, Experiment
from recascade_gateway.analytics.experiments import Split
from recascade_gateway.routes.config import Scenario
from tests.quality.support import DAY, SCENARIOS, Replica, between

HOLD_OUT = Experiment(scenario="home", arms=[Arm(name="none", external=True), Arm(name="ours", scenario="varied")])


async def simulated(store, experiment, lift, clicking=0.0):
    """Visitors differ in how keen they are. Those who get `varied` buy, and click, `lift` times as often."""
    rng, replica = random.Random(0), Replica(store, experiments={"test": experiment})
    buyers = Counter()
    for user in map(str, range(3000)):
        keenness, token = rng.betavariate(2, 18), replica.show(range(5), scenario="home", user=user)
        keenness *= lift if replica.choice.scenario == "varied" else 1
        for item in range(5):
            if rng.random() < clicking * keenness:
                replica.act(token, item, user=user)
        if rng.random() < keenness:
            replica.buy(50, rng.lognormvariate(3, 0.5), user)
            buyers[replica.choice.arm] += 1
    await replica.recorder.flush()
    result = await Replica(store, experiments={"test": experiment}).result()
    assert {arm["funnel"]["name"]: arm["buyers"] for arm in result["arms"]} == buyers
    return result, {one["metric"]: one for one in result["arms"][1]["differences"]}


async def test_a_planted_difference_is_found(folder):
    result, found = await simulated(folder, between("home", "varied"), 2, clicking=1)
    for metric in ("click_through", "buyers_per_visitor", "orders_per_visitor"):
        assert found[metric]["significant"] and found[metric]["low"] < 0.1 < found[metric]["high"]
        assert found[metric]["relative"] == pytest.approx(1, abs=0.4)
    assert "conversion" not in found and result["winner"] == "b" and not result["sample_ratio_mismatch"]


async def test_a_hold_out_is_compared_by_all_its_orders_and_may_win(folder):
    result, found = await simulated(folder, HOLD_OUT, 0.2)
    assert found.keys() == {"buyers_per_visitor", "orders_per_visitor", "revenue_per_visitor"}
    assert result["winner"] == "none" and result["arms"][0]["external"]
    assert (await Replica(folder).funnel("lists")) == (result["arms"][1]["visitors"],)


async def test_an_a_a_test_finds_none(folder):
    result, found = await simulated(folder, between("home", "home"), 2, clicking=1)
    assert len(found) == 5 and not any(one["significant"] for one in found.values()) and not result["winner"]


async def test_arms_whose_sizes_do_not_match_their_weights_get_a_warning_and_no_winner(folder):
    replica = Replica(folder, experiments={"test": between("home", "varied")})
    for user in range(800):
        arm = replica.recorder.choose_arm("home", [f"u:{user}"], []).arm
        if arm == "a" or user % 2:
            replica.show([1], scenario="home", user=str(user))
        if arm == "b":
            replica.buy(1, 5, str(user))
    result = await replica.result()
    assert result["arms"][1]["differences"][0]["significant"]
    assert result["sample_ratio_mismatch"] and not result["winner"]


def test_the_split_is_stable_follows_the_weights_and_differs_between_experiments_and_runs():
    def arms(name, run=0, weights=(3, 1)):
        split = Split(name, between("home", "varied", weights=weights), SCENARIOS, run)
        return [split.choose([f"u:{user}"], [], 0).arm for user in range(4000)]

    assert "".join(arms("test", weights=(1, 1))[:12]) == "aabaabaababb", "as in the first release"
    assert Counter(arms("x"))["b"] == pytest.approx(1000, rel=0.1)
    for other in (arms("y"), arms("x", run=1)):
        assert Counter(zip(arms("x"), other, strict=True))["b", "b"] == pytest.approx(250, rel=0.2)


async def test_changed_options_count_from_nothing_and_strangers_take_no_part(folder):
    experiments = {"test": between("varied", "varied")}
    replica = Replica(folder, experiments=experiments)
    token = replica.show([1], scenario="home", user="ada")
    replica.show([1], user="ada")
    replica.show([1], scenario="home")
    assert replica.choice[1:4] == ("home", "", "")
    await replica.recorder.flush()
    changed = Replica(folder, experiments=experiments, scenarios=SCENARIOS | {"varied": Scenario(diversity=0.5)})
    changed.act(token, 1)
    results = await changed.results()
    for (result,), number in ((results["ended"], 1), (results["experiments"], 0)):
        counts = [(arm["visitors"], arm["funnel"]["lists"], arm["funnel"]["clicks"]) for arm in result["arms"]]
        assert sorted(counts) == [(0, 0, 0), (number, number, 0)]
        assert (result["name"], result["lists_without_visitor"]) == ("test", number)


async def test_an_ended_experiment_takes_orders_until_it_is_closed(folder):
    replica = Replica(folder, experiments={"test": between("home", "home")})
    replica.show([1], scenario="home", user="ada")
    for _ in range(3):
        replica.now += 4 * DAY
        replica.buy(1, 10, "ada")
        await replica.recorder.flush()
        replica.recorder.archive.retire_experiments((), replica.now - 7 * DAY)
    assert sum(arm["revenue"] for arm in (await replica.result())["arms"]) == 20


async def test_only_the_latest_ended_experiments_stay(folder):
    for number in range(25):
        replica = Replica(folder, items=1, experiments={str(number): between("", "")}, now=1000 + number)
        replica.show([0], scenario="home", user="ada")
        await replica.recorder.flush()
    replica.recorder.archive.retire_experiments({Split("0", between("", ""), SCENARIOS).fingerprint}, 0)
    results = await Replica(folder, experiments={"0": between("", "")}).results()
    assert "start_time" in results["experiments"][0]
    assert [result["name"] for result in results["ended"]] == [str(number) for number in range(24, 4, -1)]


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ({"x": {"arms": [{"name": "a"}, {"name": "b", "scenario": "hom"}]}}, "x names the scenario 'hom'"),
        ({"x": {"arms": [{"name": "a"}, {"name": "a"}]}}, "a name of its own"),
        ({"x": {"arms": [{"name": "a"}, {"name": "b", "scenario": "s", "external": True}]}}, "takes no scenario"),
        ({"x": {"arms": [{"name": "a"}]}}, "experiments.x.arms"),
        ({name: {"arms": [{"name": "a"}, {"name": "b"}]} for name in "xy"}, "x and y split the same requests"),
    ],
)
def test_an_impossible_experiment_is_refused(experiments, message):
    with pytest.raises(InvalidArgument, match=message):
        load_settings(experiments=experiments)
