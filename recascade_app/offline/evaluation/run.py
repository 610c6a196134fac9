"""An evaluation: split the log by time, fit on the past, replay the future and score the lists. It only reads."""

from recascade.contracts.errors import FailedPrecondition
from recascade.interactions.questions import Future, NextItem
from recascade.interactions.reading import read_logs
from recascade.serving.background import at_once
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.evaluation.metrics import ListScorer
from recascade_app.offline.evaluation.plan import LEAST_QUESTIONS, Plan
from recascade_app.offline.evaluation.ratings import score_ratings
from recascade_app.offline.evaluation.report import Report
from recascade_app.offline.evaluation.systems import Systems
from recascade_app.offline.evaluation.training_set import split_share, training_set_of, unlisted
from recascade_app.offline.training.fitting import fit
from recascade_app.offline.training.replay import TimeSplit
from recascade_app.runtime.settings import Settings

_ITEMS_AT_ONCE = 4096


def evaluate(store: Store, settings: Settings, plan: Plan) -> Report:
    with step("Reading the events"):
        logs, _ = read_logs(store, settings.groups)
        if not len(logs.events):
            raise FailedPrecondition("the store has no events; run `recascade import`, or name another with --store")
        split, catalogue = split_share(logs, plan.held_out), synced_catalogue(store, settings)
        past = training_set_of(split, catalogue)
        future = Future(logs, split.future, settings.rules.event_weights(catalogue))
        _need_enough(int((NextItem().places(future) & (future.gains[split.future] == 1)).sum()), split)
    fitted = fit(past.logs, past.catalogue, settings)
    # The items that arrive later get their vectors as they would while serving: from a model that never saw them.
    fitted.embeddings.catalogue_version = catalogue.version
    at_once(fitted.embeddings.following(catalogue, _ITEMS_AT_ONCE))

    answers = Systems(split, past, fitted, catalogue, settings, plan.limit).answer(plan.questions)
    _need_enough(len(answers.users), split)
    with step("Scoring"):
        scorer = ListScorer(answers, past.popular, fitted.embeddings)
        return Report(
            past_events=len(past.logs.events),
            future_events=len(split.future),
            unlisted_events=unlisted(split, catalogue),
            questions=len(answers.users),
            users=scorer.bootstrap.users,
            limit=plan.limit,
            default_diversity=settings.lists.diversity,
            systems={name: scorer.scores(lists) for name, lists in answers.by_system.items()},
            tasks=scorer.tasks(fitted.ranker),
            slices=scorer.slices(),
            diversities={value: scorer.scores(lists) for value, lists in answers.by_diversity.items()},
            ratings=score_ratings(split, past, fitted, catalogue, settings),
        )


def _need_enough(questions: int, split: TimeSplit) -> None:
    if questions < LEAST_QUESTIONS:
        raise FailedPrecondition(
            f"too little data to evaluate: {questions} of the latest {len(split.future):,} events bring their user a "
            f"new item that they like, and {LEAST_QUESTIONS} are needed; import more events, or raise --held-out"
        )
