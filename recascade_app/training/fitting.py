"""From a log and a catalogue to a model. Nothing here touches the store.

The models are first fitted without the latest events. Replaying those through the serving code teaches the blend,
and the last of them judge the result. Then the models learn the latest events too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from candidate_service.checkpoints import counts_of
from candidate_service.counts.counts import Counts
from candidate_service.vectors.space import Space, Towers, content_index_of, describe_catalogue
from candidate_service.vectors.tower_training import TowerTrainer
from ranking_service.blend import Network, no_network
from ranking_service.blend_training import BlendTrainer
from ranking_service.factorisation import Factors, fit_explicit, fit_implicit
from ranking_service.ranker import Ranker, no_factors
from recascade.catalogue.mirror import Catalogue
from recascade.key_table import KeyTable
from recascade.models import Verdict
from recascade.users.logs import Logs, owners_of
from recascade_app.progress import step
from recascade_app.settings import Settings
from recascade_app.training.interactions import Interactions, interactions_of
from recascade_app.training.judging import gain_interval, objection, showing_of, tried
from recascade_app.training.lessons import Course, Rival, take_course
from recascade_app.training.replay import Replay, Split, split_latest
from recascade_app.training.tuning import RatingModel, fit_ratings, order_matters

_LEAST_EVENTS = 1000
"""A smaller log has too little to hold any out."""


class Judgement(NamedTuple):
    verdict: Verdict | None = None
    rival: Verdict | None = None
    objection: str = ""


class Fitted(NamedTuple):
    space: Space
    ranker: Ranker
    counts: Counts
    ratings: RatingModel
    ordered: bool
    judgement: Judgement


def fit(
    logs: Logs, catalogue: Catalogue, settings: Settings, rival: Rival | None = None,
    count: Callable[[Split], Counts] | None = None,
) -> Fitted:  # fmt: skip
    """`count` may stand in for the local rebuild of the counts of a split's past."""
    return _Fitting(logs, catalogue, settings).run(rival, count)


class _Fitting:
    def __init__(self, logs: Logs, catalogue: Catalogue, settings: Settings) -> None:
        self._logs, self._catalogue, self._settings = logs, catalogue, settings
        self._weighing = settings.rules.weighing(catalogue.variants, catalogue.facts)
        with step("Reading the items' content"):
            self._described = describe_catalogue(catalogue, settings.content.text_model)
            self._content_index = content_index_of(self._described.content, settings.retrieval.exact_up_to)
        self._table = KeyTable(self._described.keys)

    def run(self, rival: Rival | None, count: Callable[[Split], Counts] | None) -> Fitted:
        settings, events = self._settings, len(self._logs.events)
        held = min(int(events * settings.training.held_out), 3 * settings.training.most_questions)
        split = split_latest(self._logs, held if events >= _LEAST_EVENTS else 0)
        counts, past = self._read_past(split, count)
        if not len(past.weights):
            ranker = Ranker(self._described.keys, no_factors(), no_factors(), no_network(), settings.blend)
            counts = counts_of(lambda: [self._logs], self._weighing, settings.neighbours, settings.rules)
            return Fitted(
                self._space(None), ranker, counts, RatingModel(no_factors(), settings.factors), True, Judgement()
            )

        implicit = self._factorise(past)
        ordered = order_matters(past.sequences, implicit)
        groups = counts.traffic.groups["key"]
        towers = TowerTrainer(self._described.content, groups[groups != 0], ordered, settings.towers)
        with step("Training the two towers", 1) as advance:
            towers.fit(past.sequences, np.ones(len(past.weights), bool), settings.towers.epochs, advance)
        lengths, rated = np.diff(past.sequences.bounds), past.explicit()
        del past
        whole = interactions_of([self._logs], self._logs, self._weighing, self._table, settings.links.max_user_items)
        with step("Fitting the ratings"):
            ratings = fit_ratings(whole.explicit(), settings.factors, len(self._table))

        network, judgement = no_network(), Judgement()
        if len(split.future):
            explicit = (
                fit_explicit(rated, ratings.config, len(self._table)).factors if len(rated.values) else no_factors()
            )
            ranker = Ranker(self._described.keys, implicit, explicit, network, settings.blend)
            network, judgement = self._learn_blend(split, counts, self._space(towers), ranker, rival)
            implicit = self._factorise(whole)
            self._catch_up(towers, whole, lengths)
        ranker = Ranker(self._described.keys, implicit, ratings.factors, network, settings.blend)
        return Fitted(self._space(towers), ranker, counts, ratings, ordered, judgement)

    def _read_past(self, split: Split, count: Callable[[Split], Counts] | None) -> tuple[Counts, Interactions]:
        settings = self._settings
        with step("Counting neighbours", len(self._logs.events) - len(split.future)) as advance:
            counts = (
                count(split)
                if count
                else counts_of(split.past, self._weighing, settings.neighbours, settings.rules, advance)
            )
        return counts, interactions_of(
            split.past(), self._logs, self._weighing, self._table, settings.links.max_user_items
        )

    def _factorise(self, interactions: Interactions) -> Factors:
        with step("Factorising"):
            return fit_implicit(interactions.implicit(), self._settings.factors, len(self._table)).factors

    def _space(self, towers: TowerTrainer | None) -> Space:
        parts = towers and Towers(towers.item_vectors(), towers.item_tower, towers.user_tower)
        return Space.build("", self._described, parts, self._content_index, self._settings.retrieval.exact_up_to)

    def _learn_blend(
        self, split: Split, counts: Counts, space: Space, ranker: Ranker, rival: Rival | None
    ) -> tuple[Network, Judgement]:
        settings, head = self._settings, counts.head()
        replay, times = Replay(split, counts, self._catalogue, settings), self._logs.events["time"][split.future]
        with step("Replaying the latest events", 1) as advance:
            most, candidates = settings.training.most_questions, settings.retrieval.candidates
            course = take_course(replay, times, most, candidates, space, ranker, rival, advance)
        if not course.trials:
            return no_network(), Judgement()
        judged, network = self._teach(course, ranker)
        contested = [trial for trial in course.trials if trial.rival_list is not None]
        if not contested:
            return network, Judgement(tried(judged, course.trials).verdict(head, replay.listable))
        ours = tried(judged, contested)
        theirs = showing_of([trial.rival_list for trial in contested if trial.rival_list is not None], contested)
        verdicts = (showing.verdict(head, replay.listable) for showing in (ours, theirs))
        return network, Judgement(*verdicts, objection(ours, theirs, head, settings.training))  # type: ignore[call-arg]

    def _teach(self, course: Course, plain: Ranker) -> tuple[Ranker, Network]:
        """The ranker to judge, which has not seen the trials, and the network to serve, which has."""
        if course.taught < self._settings.blend_training.least_questions:
            return plain, no_network()
        trainer = BlendTrainer(course.lessons, self._settings.blend_training)
        with step("Learning the blend", 1.25) as advance:
            trainer.fit(np.arange(course.taught), 1, advance)
            learned = plain.with_network(trainer.network())
            if gain_interval(tried(learned, course.trials), tried(plain, course.trials))[1] < 0:
                return plain, no_network()
            trainer.fit(np.arange(len(course.lessons.sizes)), 0.25, lambda share: advance(share / 4))
        return learned, trainer.network()

    def _catch_up(self, towers: TowerTrainer, whole: Interactions, known: np.ndarray) -> None:
        """Teach the towers the held-out events, among as many of the others so that those are not forgotten."""
        bounds = whole.sequences.bounds
        owners = owners_of(bounds)
        latest = np.arange(len(owners)) >= (bounds[:-1] + known)[owners]
        reminded = np.random.default_rng(0).random(len(known)) < latest.mean()
        with step("Teaching the towers the latest events", 1) as advance:
            towers.fit(whole.sequences, latest | reminded[owners], self._settings.towers.epochs / 2, advance)
