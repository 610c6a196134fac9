import random
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from recascade.contracts.errors import InvalidArgument
from recascade.store import open_store
from recascade_app.runtime.settings import load_settings
from recascade_gateway.analytics import reports
from recascade_gateway.analytics.config import Arm, Experiment
from recascade_gateway.analytics.experiments import BUCKETS, Split, difference_interval
from recascade_gateway.routes.config import Scenario
from tests.quality.support import SCENARIOS, Replica


def between(*scenarios, weights=(1, 1)):
    arms = [Arm(name=name, scenario=one, weight=w) for name, one, w in zip("ab", scenarios, weights, strict=True)]
    return Experiment(scenario="home", arms=arms)


@pytest.fixture
def folder(tmp_path):
    with closing(open_store(str(tmp_path))) as store:
        yield store


async def result_of(replica):
    split = replica.recorder.splits["home"]
    return reports.experiment(split, await replica.recorder.archive.experiment(split.fingerprint))


async def simulated(store, experiment):
    """Users differ in how often they come and click. `varied` lists are clicked half as much again."""
    rng, replicas = random.Random(0), [Replica(store, experiments={"test": experiment}) for _ in range(2)]
    for user in range(1500):
        keenness = rng.betavariate(2, 18)
        for _ in range(1 + int(rng.expovariate(0.4))):
            server = rng.choice(replicas)
            token = server.show(range(5), scenario="home", user=str(user))
            for item in range(5):
                if rng.random() < keenness * (1.5 if server.got == "varied" else 1):
                    rng.choice(replicas).act(token, item)
    for replica in replicas:
        await replica.recorder.flush()
    arm = (await result_of(Replica(store, experiments={"test": experiment})))["arms"][1]
    return {one["metric"]: one for one in arm["differences"]}


async def test_a_planted_difference_is_found(folder):
    found = await simulated(folder, between("home", "varied"))
    assert (
        found["click_through"]["significant"] and found["click_through"]["low"] < 0.05 < found["click_through"]["high"]
    )
    assert "conversion" not in found


async def test_an_a_a_test_finds_none(folder):
    found = await simulated(folder, between("home", "home"))
    assert found and not any(one["significant"] for one in found.values())


def test_one_a_a_test_in_twenty_is_a_false_alarm_though_users_differ_widely():
    rng, alarms, naive_alarms = np.random.default_rng(0), 0, 0
    for _ in range(600):
        shown = 10 * np.ceil(rng.lognormal(1.5, 1, (2, 1000))).astype(int)
        clicks, buckets = rng.binomial(shown, rng.beta(0.5, 5, shown.shape)), rng.integers(BUCKETS, size=shown.shape)
        low, high = difference_interval(
            *((np.bincount(b, c), np.bincount(b, n)) for b, c, n in zip(buckets, clicks, shown, strict=True))
        )
        alarms += low > 0 or high < 0
        rates = clicks.sum(1) / shown.sum(1)
        naive_alarms += abs(rates[0] - rates[1]) > 1.96 * np.sqrt((rates * (1 - rates) / shown.sum(1)).sum())
    assert 0.02 < alarms / 600 < 0.08
    assert naive_alarms / 600 > 0.4, "taking the impression as the unit would have failed"


def test_a_few_users_give_no_interval():
    few = np.full(5, 100), np.full(5, 1000)
    assert difference_interval(few, few) is None


def test_the_split_is_stable_follows_the_weights_and_differs_between_experiments():
    experiment, users = between("home", "varied", weights=(3, 1)), [str(user) for user in range(4000)]
    first, again, other = (
        [Split(name, experiment, SCENARIOS).assign(user)[0] for user in users[:n]]
        for name, n in (("x", 4000), ("x", 200), ("y", 4000))
    )
    assert first[:200] == again
    assert Counter(first)["varied"] == pytest.approx(1000, rel=0.1)
    assert Counter(zip(first, other, strict=True))["varied", "varied"] == pytest.approx(250, rel=0.2)


async def test_changed_options_count_from_nothing_and_strangers_take_no_part(folder):
    experiments = {"test": between("varied", "varied")}
    replica = Replica(folder, experiments=experiments)
    token = replica.show([1], scenario="home", user="ada")
    replica.show([1], user="ada")
    replica.show([1], scenario="home")
    assert replica.got == "home"
    await replica.recorder.flush()
    changed = Replica(folder, experiments=experiments, scenarios=SCENARIOS | {"varied": Scenario(diversity=0.5)})
    changed.act(token, 1)
    await changed.recorder.flush()
    for one, lists in ((replica, 1), (changed, 0)):
        funnels = [arm["funnel"] for arm in (await result_of(one))["arms"]]
        assert (sum(f["lists"] for f in funnels), sum(f["clicks"] for f in funnels)) == (lists, 0)


async def test_only_the_latest_retired_experiments_stay(folder):
    for number in range(25):
        replica = Replica(folder, items=1, experiments={str(number): between("", "")}, now=1000 + number)
        replica.show([0], scenario="home", user="ada")
        await replica.recorder.flush()
    replica.recorder.archive.drop_old_experiments({Split("0", between("", ""), SCENARIOS).fingerprint})
    assert len(folder.list_documents("quality/1/experiment/")) == 21
    assert "start_time" in await result_of(Replica(folder, experiments={"0": between("", "")}))
    assert "start_time" not in await result_of(Replica(folder, experiments={"1": between("", "")}))


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ({"x": {"arms": [{"name": "a"}, {"name": "b", "scenario": "hom"}]}}, "x names the scenario 'hom'"),
        ({"x": {"arms": [{"name": "a"}, {"name": "a"}]}}, "a name of its own"),
        ({"x": {"arms": [{"name": "a"}]}}, "experiments.x.arms"),
        ({name: {"arms": [{"name": "a"}, {"name": "b"}]} for name in "xy"}, "x and y split the same requests"),
    ],
)
def test_an_impossible_experiment_is_refused(experiments, message):
    with pytest.raises(InvalidArgument, match=message):
        load_settings(experiments=experiments)
