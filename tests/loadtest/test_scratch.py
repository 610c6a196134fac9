import json
import subprocess
from contextlib import closing

from recascade.client.connection import Connection
from recascade.store import open_store
from recascade_app.demo.shop import generate_shop
from recascade_app.loadtest.load import Load
from recascade_app.loadtest.load_test import LoadTest
from recascade_app.loadtest.local_server import RECASCADE, environment
from recascade_app.loadtest.workload import Workload
from recascade_app.runtime.settings import load_settings


def state(location):
    with closing(open_store(location)) as store:
        return store.totals(), store.heads(), store.list_documents("")


def test_a_scratch_server_takes_writes_and_the_store_is_untouched(tmp_path):
    store, files = str(tmp_path / "store"), generate_shop(100, 120, 1000).write(tmp_path)
    # A list that missed the usual deadline on a busy machine would count as degraded.
    variables = environment({"RECASCADE_STORE": store, "RECASCADE_LISTS__DEADLINE_SECONDS": "120"})
    subprocess.run([*RECASCADE, "import", "--events", files.events, "--items", files.items], env=variables, check=True)
    before = state(store)
    options = "--scratch --mix recommend,similar,trending,rank,events --rate 100 --seconds 0.5 --warmup 0 --timeout 60"
    output = subprocess.check_output([*RECASCADE, "loadtest", "--json", *options.split()], env=variables)
    (run,) = json.loads(output)["runs"]
    assert run["routes"]["WriteEvents"]["requests"] > 0
    assert (run["total"]["errors"], run["total"]["degraded"]) == ({}, 0)
    assert state(store) == before


def test_a_scratch_server_has_our_tuning_but_not_our_store_or_keys(monkeypatch):
    tuning = {"workers": 2, "events": {"actions": {"try on": 2}, "rating_scale": [0, 10], "session_idle_days": 0.5}}
    ours = load_settings(store="redis://127.0.0.1:1", security={"admin_keys": ["a-real-admin-key"]}, **tuning)
    load_test = LoadTest(ours, Load(Connection("127.0.0.1:1")), Workload({"recommend": 1}))
    for name, value in load_test._changed_settings().items():
        monkeypatch.setenv(name, value)
    assert load_settings().model_dump() == load_settings(**tuning).model_dump()
    assert (load_settings().workers, load_settings().events.actions) == (2, {"try on": 2})
