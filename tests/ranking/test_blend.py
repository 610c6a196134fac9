import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recascade.contracts.cascade import NO_HISTORY, SPARSE, Candidates, RankQuery, Task
from recascade.contracts.features import EMBEDDING_WIDTH, ITEM, USER
from recascade.kernels.ordering import largest
from recascade_gateway.routes.config import StagingConfig
from recascade_ranking.config import BlendConfig, BlendTrainingConfig
from recascade_ranking.heuristic import fixed_blend
from recascade_ranking.mlp import CONTEXT, Network, network_scores
from recascade_ranking.mlp_training import NetworkTrainer, RankingDataset, _gradients
from recascade_ranking.ranker import Ranker, Scorer
from tests.candidates.support import baskets
from tests.harness import in_process

INPUTS = 40


def dataset_of(questions, candidates=9):
    """The answer has the highest first feature, or the lowest where the context says so. The second never varies."""
    random = np.random.default_rng(0)
    features, contexts = random.normal(size=(questions, candidates, INPUTS)), np.zeros((questions, CONTEXT), "f4")
    contexts[:, 0] = random.choice([-1, 1], questions)
    features[:, :, 0] = 50 + 10 * contexts[:, :1] * -np.sort(-features[:, :, 0])
    features[:, :, 1] = 3
    return RankingDataset(
        features.astype(np.float16),
        np.eye(1, candidates, dtype="f4").repeat(questions, 0),
        random.integers(5, candidates + 1, questions, np.int32),
        contexts,
    )


def random_network(**config):
    network = NetworkTrainer(dataset_of(20), BlendTrainingConfig(**config))._weights
    return network._replace(bounds=np.array([[-9], [9]], "f4").repeat(INPUTS + CONTEXT, 1))


def logits_of(network, features, context):
    first = np.maximum(features @ network.first.T + network.context @ context + network.bias, 0)
    return np.maximum(first @ network.second.T + network.second_bias, 0) @ network.output


@pytest.mark.parametrize("config", [{}, {"units": 8}, {"units": 12}])
@pytest.mark.parametrize("count", [0, 1, 37])
def test_the_compiled_network_equals_numpy(config, count):
    random, network = np.random.default_rng(0), random_network(**config)
    features, context = random.standard_normal((count, INPUTS), "f4"), random.standard_normal(CONTEXT, "f4")
    logits = logits_of(network, features, context)
    expected = np.exp(logits - logits.max(initial=-np.inf))
    assert network_scores(network, features.T.copy(), context) == pytest.approx(expected, 2e-3)


def test_an_input_beyond_those_of_training_counts_as_their_end():
    network, context = random_network(), np.zeros(CONTEXT, "f4")
    inputs = np.array([[9, 1e6, 8]], "f4").repeat(INPUTS, 0)
    at_the_end, beyond, within = network_scores(network, inputs, context)
    assert at_the_end == beyond != within


def test_the_gradients_match_finite_differences():
    random, network = np.random.default_rng(0), Network(*(part.astype(float) for part in random_network()))
    features, contexts, sizes = random.normal(size=(3, 6, INPUTS)), random.normal(size=(3, CONTEXT)), [6, 2, 4]

    labels = random.random((3, 6)) * (np.arange(6) < 2)

    def loss(weights):
        logits = [logits_of(weights, features[q, :size], contexts[q]) for q, size in enumerate(sizes)]
        return np.mean([(np.logaddexp.reduce(own) - own[:2]) @ labels[q, :2] for q, own in enumerate(logits)])

    gradients = _gradients(network, features, labels, np.arange(6) >= np.array(sizes)[:, None], contexts)
    for name, part in list(network._asdict().items())[:-1]:
        nudge = 1e-6 * random.normal(size=part.shape)
        slope = (loss(network._replace(**{name: part + nudge})) - loss(network._replace(**{name: part - nudge}))) / 2
        assert np.vdot(getattr(gradients, name), nudge) == pytest.approx(slope, 1e-3), name


def test_training_finds_a_rule_that_depends_on_the_context():
    dataset = dataset_of(2200)
    trainer = NetworkTrainer(dataset, BlendTrainingConfig())
    trainer.fit(np.arange(2000), 1, lambda share: None)
    features = dataset.inputs[2000:].astype(np.float32)
    features[:, :, 1] = np.arange(9) * 100
    best = [
        network_scores(trainer.network(), f.T.copy(), c).argmax()
        for f, c in zip(features, dataset.contexts[2000:], strict=True)
    ]
    assert np.mean(np.array(best) == 0) > 0.75


@pytest.mark.parametrize(("co_users", "winner"), [(0.2, 1), (50, 0)])
def test_the_fixed_blend_trusts_neighbours_as_co_users_grow(co_users, winner):
    features = np.zeros((len(ITEM), 2), np.float32)
    features[[ITEM.neighbours, ITEM.group_neighbours, ITEM.co_users], 0] = 1, 1, co_users
    features[[ITEM.content, ITEM.recent_content], 1] = 0.8
    user_features = np.zeros(len(USER), np.float32)
    assert fixed_blend(features, user_features, int(Task.RECOMMEND), SPARSE, 2.0).argmax() == winner


def test_likeness_lifts_a_shared_category_but_no_further_for_shared_words():
    keys, features = np.arange(1, 5), np.zeros((len(ITEM), 4), np.float32)
    features[ITEM.hot_2], features[ITEM.cosine, 1], features[ITEM.content, 2:] = 1, 0.5, (0.2, 0.9)
    embeddings = np.zeros((4, EMBEDDING_WIDTH), np.int8)
    candidates = Candidates(keys, np.zeros(4, np.uint16), features, np.zeros(len(USER), np.float32), embeddings, "")
    query = RankQuery(int(Task.ALIKE), SPARSE, NO_HISTORY, candidates, 4, 0, np.zeros(0, np.float32))
    plain = Ranker.untrained(BlendConfig())
    favouring = plain.with_scorers({Task.ALIKE: Scorer(favours_likeness=True)})
    # The bonus is the cosine, plus 3 * min(content, 0.2).
    assert np.log(favouring.relevance(query) / plain.relevance(query)) == pytest.approx([0, 0.5, 0.6, 0.6], abs=1e-4)


async def test_both_sides_of_each_stage_threshold(new_world):
    world, staging = new_world(), StagingConfig(dense_items=4, dense_confidence=6)
    # The others had a, b and c twice each, which makes a confidence of 6, and e, f and g five times in all.
    world.add(baskets("abc", "abc", "efg", "ef", prefix="other") + baskets("abcd", "efgh"))
    world.add(baskets("x", "xyz", "xyz", "xyz", "xyz", prefix="light"))
    async with in_process(world.folder, staging=staging) as api:
        users = ("nobody", "light0", "light1", "user1", "user0")
        stages = [(await api.recommend(user_id=user))["stage"] for user in users]
    assert stages == ["COLD", "SPARSE", "SPARSE", "SPARSE", "DENSE"]


# The first example may compile the kernel, which no deadline should count.
@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.floats(width=32, allow_nan=False), max_size=70), st.sampled_from([-1e30, 0.0, 1e-12]))
def test_the_largest_by_bits_is_the_largest(values, least):
    assert largest(np.array(values, np.float32), least) == np.float32(max([least, *values]))
