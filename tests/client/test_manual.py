"""The client against a real server: the manual's Python, and the routes that the manual does not show."""

import re
from pathlib import Path

import pytest

from recascade.client import Client
from recascade.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from tests.harness import Server

MANUAL = Path(__file__).parents[2] / "docs" / "clients.md"
ADMIN_KEY, PAGE_KEY, SESSION = "admin-0123456789abcdef", "page-0123456789abcdef", "0123456789abcdef" * 2


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    keys = {"security__admin_keys": ADMIN_KEY, "security__page_keys": PAGE_KEY}
    with Server(tmp_path_factory.mktemp("client") / "store", **keys) as server:
        yield server.address


@pytest.fixture(scope="module")
def admin(address):
    with Client(address, key=ADMIN_KEY) as client:
        yield client


@pytest.fixture
def books(admin):
    admin.put_items({"item_id": f"book-{n}", "attributes": {"price": 100 + n, "margin": 0.4}} for n in range(8))


def test_the_manuals_examples_run(address, admin, capsys):
    first, *rest = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    exec(first.replace('"127.0.0.1:50051"', f"{address!r}, key={ADMIN_KEY!r}"), {})
    exec("".join(rest), {"client": admin})
    assert [event.item_id for event in admin.get_user("ada").events] == ["stove", "tent"]
    assert capsys.readouterr().out == "['stove']\n['Camping tent']\n"


def test_a_page_key_browses_as_a_session_and_no_further(address, admin, books):
    with Client(address, key=PAGE_KEY) as page:
        page.write_events([{"session_id": SESSION, "item_id": "book-1"}])
        wanted = [{"history": {"include_items": True}}, {"recommend": {"limit": 3}}]
        history, for_you = page.lists(wanted, session_id=SESSION)
        assert history.item_ids == page.history(session_id=SESSION).item_ids == ["book-1"]
        assert history.items[0].item.attributes == {"price": 101}
        assert len(for_you.items) == 3 and for_you.stage != history.stage
        with pytest.raises((InvalidArgument, PermissionDenied), match="margin"):
            page.recommend(filters=[{"attribute": "margin", "min": 0.3}])
        for refused in (
            lambda: page.recommend("ada"),
            lambda: page.write_events([{"user_id": "ada", "item_id": "book-1"}]),
            lambda: page.write_events([{"session_id": SESSION, "item_id": "book-1", "action": "purchase"}]),
            lambda: page.get_session(SESSION),
            page.list_scenarios,
        ):
            with pytest.raises(PermissionDenied):
                refused()
    assert [event.item_id for event in admin.get_session(SESSION).events] == ["book-1"]
    admin.delete_session(SESSION)
    with pytest.raises(NotFound):
        admin.get_session(SESSION)


def test_a_scenario_is_read_edited_and_saved_again(admin, books):
    admin.put_scenario(
        "dear", filters=[{"attribute": "price", "min": 106}], pins=[{"item_id": "book-7", "position": 1}]
    )
    (scenario,) = admin.list_scenarios().scenarios
    assert admin.put_scenario(**scenario | {"limit": 1})["filters"][0]["min"] == 106
    assert admin.trending(scenario="dear").item_ids == ["book-7"]
    with pytest.raises(FailedPrecondition):
        admin.put_scenario(**scenario)
    admin.put_experiment("trial", scenario="dear", arms=[{"name": "a"}, {"name": "b", "external": True}])
    assert admin.recommend("ada", scenario="dear").experiment == "trial"
    admin.delete_experiment("trial")
    admin.delete_scenario("dear")
    assert admin.list_scenarios().scenarios == admin.list_scenarios().experiments == []
