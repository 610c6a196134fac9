import json
import re

import numpy as np
import polars as pl
import pytest

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.interactions.reading import read_logs
from recascade_app.demo.shop import generate_shop
from recascade_app.importing.command import import_files
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.evaluation.command import evaluate_command
from recascade_app.offline.evaluation.html_page import as_html
from recascade_app.offline.evaluation.plan import Plan
from recascade_app.offline.evaluation.run import evaluate
from recascade_app.offline.evaluation.text import as_text
from recascade_app.offline.evaluation.training_set import split_share, training_set_of
from recascade_app.offline.training.replay import PastCatalogue, arrivals
from recascade_app.runtime.stores import opened
from tests.harness import settings_for

START = 1_700_000_000


def imported(folder, events, items=None):
    settings, files = settings_for(folder / "store", towers={"epochs": 2}), []
    for name, columns in (("events", events), ("items", items)):
        if columns is not None:
            pl.DataFrame(columns).write_parquet(file := folder / f"{name}.parquet")
            files.append([file])
    import_files(settings, *files)
    return settings


def log(users, items, **columns):
    ids = {"user_id": list(map(str, users)), "item_id": list(map(str, items))}
    return ids | {"timestamp": START + 60 * np.arange(len(users))} | columns


def evaluated(settings, **plan):
    with opened(settings) as store:
        return evaluate(store, settings, Plan(**plan))


def contents(settings):
    with opened(settings) as store:
        users = read_logs(store, settings.groups)[0].events.tobytes()
        return users, store.heads(), store.read_items(0, 10**6), store.list_documents(""), sorted(store.list_files())


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    data = generate_shop(600, 240, 9000)
    settings = imported(tmp_path_factory.mktemp("shop"), data.events, data.items)
    before = contents(settings)
    return settings, before, evaluated(settings)


def test_the_store_is_left_as_it_was(shop):
    settings, before, _ = shop
    assert contents(settings) == before


def test_events_on_items_outside_the_catalogue_are_pointed_out(shop, tmp_path):
    settings = imported(tmp_path, log(range(80), ["a", "b", "c", "gone"] * 20), {"item_id": ["a", "b", "c"]})
    assert "10 of the replayed events are on items" in as_text(evaluated(settings, held_out=0.5))
    assert shop[2].unlisted_events == 0


def test_planted_tastes_beat_popularity(shop):
    report = shop[2]
    assert (report.past_events, report.future_events) == (8100, 900)
    for system in ("cascade", "neighbours alone", "content alone"):
        assert report.systems[system].ndcg.low > report.systems["popularity"].ndcg.high
    assert report.systems["cascade"].coverage.low > report.systems["popularity"].coverage.high
    assert report.systems["cascade"].top_1_percent_share.high < report.systems["popularity"].top_1_percent_share.low
    assert sum(report.slices[stage].questions for stage in ("COLD", "SPARSE", "DENSE")) == report.questions
    assert report.ratings is None


def test_more_diversity_gives_more_varied_lists(shop):
    report = shop[2]
    assert report.diversities[report.default_diversity] == report.systems["cascade"]
    assert report.diversities[0].diversity.high < report.diversities[0.8].diversity.low
    assert report.diversities[0].content_diversity.high < report.diversities[0.8].content_diversity.low


def test_the_text_and_the_page_show_the_figures_and_the_page_loads_nothing(shop):
    report = shop[2]
    figure, page = f"{report.systems['cascade'].ndcg.value:.4f} ±", as_html(report)
    assert re.search(rf"^cascade +{figure}", as_text(report), re.MULTILINE)
    assert figure in page
    assert page.count("<svg") == 3
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]', page)


def test_events_with_no_structure_score_at_chance(tmp_path):
    random, events, items = np.random.default_rng(1), 12_000, 200
    ratings = random.integers(1, 6, events)
    columns = log(random.integers(1500, size=events), random.integers(items, size=events), rating=ratings)
    report = evaluated(imported(tmp_path, columns), held_out=0.25)
    # A user has seen about 7 items, so a list of 10 holds the next with chance 10 / 193.
    chance = 10 / (items - 7)
    for scores in (*report.systems.values(), *report.diversities.values()):
        assert scores.recall.value == pytest.approx(chance, abs=3.5 * np.sqrt(chance / report.questions))
    for rmse in report.ratings.rmse.values():
        assert rmse.value == pytest.approx(ratings.std(), rel=0.05)


def test_an_item_is_never_listed_before_its_first_event(tmp_path):
    # Each held-out event is the only one of its item, and the lists are long enough for every item there is.
    random = np.random.default_rng(0)
    items = [*random.integers(10, size=270), *range(100, 130)]
    report = evaluated(imported(tmp_path, log(random.integers(100, size=300), items)), limit=100)
    assert report.slices["new items"].questions == report.questions == 30
    assert {scores.recall.value for scores in report.systems.values()} == {0}


def test_the_past_knows_neither_later_items_nor_later_ratings(tmp_path):
    items = ["old", "stray"] * 8 + ["old", "soon", "old", "old"]
    events = log(range(20), items, rating=[3] * 16 + [10] * 4)
    published = {"old": START + 10**6, "idle": None, "soon": START + 10**6, "later": START + 60 * 19, "no": START * 2}
    settings = imported(tmp_path, events, {"item_id": list(published), "publish_time": list(published.values())})
    with opened(settings) as store:
        catalogue = synced_catalogue(store, settings)
        assert catalogue.facts.rating_scale == (1, 10)
        past = training_set_of(split := split_share(read_logs(store, settings.groups)[0], 0.2), catalogue)
    assert past.catalogue.facts.rating_scale == (1, 5)
    assert set(past.catalogue.ids) == {"old", "stray", "idle"}
    assert len(past.logs.groups) == 16
    then = PastCatalogue(catalogue, arrivals(split, catalogue, past.popular))
    for place, listed in enumerate((["old", "idle"], ["old", "idle", "soon"], ["old", "idle", "soon", "later"]), 1):
        then.advance(place)
        assert {catalogue.ids[row] for row in then.allowed().rows} == {*listed}


def test_the_command_prints_json_and_planted_ratings_beat_biases(tmp_path, capsys, monkeypatch):
    random = np.random.default_rng(0)
    users, items = np.divmod(random.permutation(150 * 60)[:4000], 60)
    settings = imported(tmp_path, log(users, items, rating=np.where(users % 2 == items % 2, 5, 1)))
    monkeypatch.setenv("RECASCADE_TOWERS__EPOCHS", "1")
    capsys.readouterr()
    evaluate_command(questions=50, json=True, html=tmp_path / "report.html", store=settings.store)
    report = json.loads(capsys.readouterr().out)
    assert report["questions"] == 50
    assert report["systems"]["cascade"]["content_diversity"] is None
    assert report["ratings"]["rmse"]["cascade"]["high"] < report["ratings"]["rmse"]["biases alone"]["low"] / 2
    assert "RMSE" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_too_little_data_is_said_plainly(tmp_path):
    with pytest.raises(FailedPrecondition, match="no events"):
        evaluated(settings_for(tmp_path / "empty"))
    with pytest.raises(FailedPrecondition, match="too little data to evaluate: 3 of the latest 3 events"):
        evaluated(imported(tmp_path, log(range(30), range(30))))


@pytest.mark.parametrize(
    "flags",
    [{"held_out": 0}, {"held_out": float("nan")}, {"questions": 5}, {"limit": 0}, {"limit": 1000, "questions": 6000}],
)
def test_bad_options_are_named(flags):
    with pytest.raises(InvalidArgument, match="--" + next(iter(flags)).replace("_", "-")):
        evaluate_command(**flags)
