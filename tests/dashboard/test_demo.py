"""The demo's tests share one process, which the last of them ends."""

from contextlib import closing

import grpc
import pytest
from playwright.sync_api import expect

from recascade.contracts.errors import FailedPrecondition
from recascade.store import open_store
from recascade.v1 import admin_pb2
from recascade.v1.admin_pb2_grpc import AdminStub
from recascade_app.demo.run import claim
from tests.redis_servers import wait_until


def signed_in(page, demo, name):
    page.goto(f"{demo.url}#{name}")
    page.get_by_label("Admin key").fill(demo.key)
    page.keyboard.press("Enter")
    return page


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
        stub, key = AdminStub(channel), [("authorization", f"Bearer {demo.key}")]
        assert stub.Overview(admin_pb2.OverviewRequest(), metadata=key).simulated
        assert stub.ListModels(admin_pb2.ListModelsRequest(), metadata=key).models[0].verdict.ndcg > 0
        assert stub.ListExperiments(admin_pb2.ListExperimentsRequest(), metadata=key).experiments
        assert len(stub.ExploreUser(admin_pb2.ExploreUserRequest(user_id="user-1"), metadata=key).list.items) == 10
        assert stub.ExploreItem(admin_pb2.ExploreItemRequest(item_id="item-1"), metadata=key).neighbours
        with pytest.raises(grpc.RpcError) as refusal:
            stub.Overview(admin_pb2.OverviewRequest())
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_the_key_is_asked_for_once_and_every_page_fits_a_phone(demo, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(demo.url)
    page.get_by_label("Admin key").fill("not-the-key-of-this-server")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    signed_in(page, demo, "overview")
    expect(page.get_by_text("Simulated.")).to_be_visible()
    page.reload()
    shown = {"Overview": "By source", "Explore": "Neighbours", "Models": "held out", "Experiments": "varied against"}
    for name, text in shown.items():
        page.get_by_role("link", name=name).click()
        expect(page.get_by_text(text).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
    assert all(url.startswith(demo.url) and demo.key not in url for url in page.asked)


def test_a_click_and_the_dial_change_the_list_but_not_the_user(demo, page):
    signed_in(page, demo, "explore")
    expect(page.get_by_role("button", name="New visitor")).to_be_visible()
    page.get_by_label("User id").fill("stranger")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This user has no events")).to_be_visible()
    expect(page.get_by_role("status").first).to_contain_text("COLD")
    listed = page.locator("section", has_text="Their list").locator("button.item")
    title = listed.first.locator("b").inner_text()
    listed.first.click()
    expect(page.get_by_role("status").first).to_contain_text("SPARSE")
    expect(page.get_by_text(f"Because of {title}").first).to_be_visible()
    before = listed.locator("b").all_inner_texts()
    page.get_by_role("slider").fill("1")
    expect(listed.locator("b")).not_to_have_text(before)
    page.get_by_role("button", name="Neighbours of").first.click()
    expect(page.get_by_text("in common").first).to_be_visible()
    assert demo.http.get("v1/users/stranger").status_code == 404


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
