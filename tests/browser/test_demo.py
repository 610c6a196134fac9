"""The demo's tests share one process, which the last of them ends."""

import re
import subprocess
import tempfile
from contextlib import closing
from types import SimpleNamespace

import grpc
import httpx
import pytest
from playwright.sync_api import expect

from recascade.contracts.errors import FailedPrecondition
from recascade.store import open_store
from recascade.v1 import admin_pb2
from recascade.v1.admin_pb2_grpc import AdminStub
from recascade_app.demo.run import claim
from tests.browser.support import ADMIN_KEY, card, signed_in, until
from tests.harness import COMMAND, environment
from tests.redis_servers import wait_until


def printed(process, label):
    return next((line.split()[1] for line in process.stdout if line.split()[:1] == [label]), None)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """`recascade demo` with a key, and with the environment naming a store that it must leave alone."""
    home = tmp_path_factory.mktemp("demo")
    (scratch := home / "tmp").mkdir()
    quick = {"towers__epochs": 1, "training__most_questions": 300}
    variables = environment(store=home / "real", security__admin_keys=ADMIN_KEY, **quick) | {"TMPDIR": str(scratch)}
    command = [*COMMAND, "demo", "--http-port", "0", "--grpc-port", "0"]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=variables, cwd=home, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            address, url, storefront = (printed(process, label) for label in ("gRPC", "Dashboard:", "Storefront:"))
            assert storefront, (log.seek(0), log.read())
            with httpx.Client(base_url=url, headers={"authorization": f"Bearer {ADMIN_KEY}"}, trust_env=False) as http:
                yield SimpleNamespace(
                    url=url, grpc=address, storefront=storefront, http=http, process=process, home=home
                )
        finally:
            process.terminate()


def test_simulated_visitors_click_and_fill_both_arms(demo):
    def total():
        return demo.http.get("v1/admin/overview").json()["total"]

    wait_until(lambda: total()["funnel"]["clicks"] >= 3, "clicks", seconds=60)
    assert total()["requests"] > 0 and total()["median_latency_seconds"] > 0 and not total()["refused_requests"]
    wait_until(
        lambda: all(
            a["funnel"]["lists"] for a in demo.http.get("v1/admin/experiments").json()["experiments"][0]["arms"]
        ),
        "lists in both arms",
    )


def test_the_admin_service_answers_over_grpc_and_only_with_the_key(demo):
    with grpc.insecure_channel(demo.grpc) as channel:
        stub, key = AdminStub(channel), [("authorization", f"Bearer {ADMIN_KEY}")]
        assert stub.Overview(admin_pb2.OverviewRequest(), metadata=key).simulated
        assert stub.ListModels(admin_pb2.ListModelsRequest(), metadata=key).models[0].verdict.ndcg > 0
        assert stub.ListExperiments(admin_pb2.ListExperimentsRequest(), metadata=key).experiments
        assert len(stub.ExploreUser(admin_pb2.ExploreUserRequest(user_id="user-1"), metadata=key).list.items) == 10
        assert stub.ExploreItem(admin_pb2.ExploreItemRequest(item_id="item-1"), metadata=key).neighbours
        with pytest.raises(grpc.RpcError) as refusal:
            stub.Overview(admin_pb2.OverviewRequest())
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_newcomer_clicks_a_product_buys_it_and_sees_the_revenue(demo, page):
    def department(title):
        return demo.http.get("v1/items", params={"search": title}).json()["items"][0]["categories"][0]

    page.goto(demo.storefront)
    page.get_by_role("button", name="Accept").click()
    picked = page.get_by_role("list", name="Picked for you").locator(".recascade-title")
    expect(picked).to_have_count(12)
    before = picked.all_inner_texts()
    picked.last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title := before[-1])
    expect(page.get_by_role("heading", level=2)).to_have_text(["Bought together", "You may also like"])
    page.wait_for_function("[...document.images].slice(0, 2).every(image => image.naturalWidth > 0)")
    price = page.locator(".price").inner_text().removeprefix("$")
    page.get_by_role("button", name="Add to cart").click()
    expect(page.get_by_role("list", name="Add to your order")).to_be_visible()
    until(page, lambda: not page.evaluate("sessionStorage.length"), "the click and the cart to be stored")

    page.get_by_role("link", name="The demo shop").click()
    expect(page.get_by_role("list", name="Recently viewed")).to_contain_text(title)
    alike = [
        [department(one) for one in shown].count(department(title)) for shown in (before[:-1], picked.all_inner_texts())
    ]
    assert alike[0] < alike[1]
    page.get_by_role("link", name="Cart (1)").click()
    page.get_by_role("button", name="Check out").click()
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    page.get_by_role("button", name="Start as a new visitor").click()
    expect(picked).to_have_count(12)
    expect(page.get_by_role("heading", name="Recently viewed")).to_have_count(0)
    calls = [request.url for request in page.asked if "/v1/" in request.url]
    assert all(url.startswith(demo.url) and "?key=" in url and ADMIN_KEY not in url for url in calls)

    signed_in(page, demo.url, "overview")
    cells = card(page, "By scenario").get_by_role("row", name=re.compile("^home")).get_by_role("cell")
    expect(cells.last).to_have_text(price)


def test_every_page_fits_a_phone(demo, page):
    page.set_viewport_size({"width": 360, "height": 740})
    signed_in(page, demo.url, "overview")
    expect(page.get_by_text("Simulated.")).to_be_visible()
    shown = {
        f"{demo.url}#overview": "By source",
        f"{demo.url}#explore?user=user-1": "Try a click",
        f"{demo.url}#explore?item=item-1": "in common",
        f"{demo.url}#rules?scenario=home&item=item-1": "After",
        f"{demo.url}#experiments": "varied against",
        f"{demo.url}#models": "held out",
        f"{demo.storefront}products/item-1": "You may also like",
    }
    for url, text in shown.items():
        page.goto(url)
        expect(page.get_by_text(text).first).to_be_visible()
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url


def test_the_demo_ends_cleanly_and_leaves_nothing_behind(demo):
    demo.process.terminate()
    assert demo.process.wait(30) == 0
    assert [path.name for path in demo.home.iterdir()] == ["tmp"]
    assert not list(demo.home.glob("tmp/recascade-demo-*"))


def test_the_demo_refuses_a_store_with_other_data(store):
    store.write_items({1: b"x"}, 0)
    with pytest.raises(FailedPrecondition, match="did not make"):
        claim(store)
    assert store.read_document("demo") is None


def test_the_demo_may_use_its_own_store_again(tmp_path):
    with closing(open_store(str(tmp_path))) as store:
        claim(store)
        store.write_items({1: b"x"}, 0)
        claim(store)
        assert store.read_document("demo")
