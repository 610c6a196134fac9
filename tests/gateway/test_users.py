import pytest

from recascade.contracts.errors import InvalidArgument, NotFound
from tests.catalogue.support import ODD_IDS
from tests.gateway.write_support import Routes


async def test_attributes_are_replaced_and_events_kept(store):
    routes = Routes(store)
    await routes.write({"user_id": "7"})
    users = [{"user_id": name, "attributes": {"name": name, "age": 30}} for name in ODD_IDS]
    assert await routes("put_users", users=users) == {"accepted": len(ODD_IDS)}
    await routes("put_users", users=[{"user_id": "7", "attributes": {"likes": ["tea", 1.5], "age": None}}])
    assert (await routes("get_user", user_id="7"))["attributes"] == {"likes": ["tea", 1.5]}
    assert await routes.history("7") == [("a", "view")]
    assert await routes("get_user", user_id="007") == {**users[1], "events": [], "next_page_token": ""}


async def test_pages_of_events_neither_repeat_nor_skip_while_events_arrive(store):
    routes = Routes(store)
    await routes.write(*({"item_id": str(i), "timestamp": f"1969-01-0{1 + i // 5}T00:00:00Z"} for i in range(14)))
    found, token = [], ""
    for _ in range(5):
        page = await routes("get_user", user_id="u", limit=3, page_token=token)
        found, token = found + [int(event["item_id"]) for event in page["events"]], page["next_page_token"]
        await routes.write({"item_id": "99"})
    assert (found, token) == (list(range(13, -1, -1)), "")


async def test_a_deleted_user_is_gone_and_deleting_again_is_harmless(store):
    routes = Routes(store)
    await routes.write({})
    for _ in range(2):
        assert await routes("delete_user", user_id="u") == {}
    with pytest.raises(NotFound, match="'u'"):
        await routes("get_user", user_id="u")
    assert store.totals() == (0, 0, 0)


async def test_a_session_merges_into_a_user_once(store):
    routes = Routes(store)
    await routes.write({"user_id": "", "session_id": "u", "item_id": "b", "timestamp": "2020-01-01T00:00:00Z"}, {})
    for moved in (1, 0):
        assert await routes("merge_users", from_session_id="u", to_user_id="u") == {"moved": moved}
    assert await routes("merge_users", from_user_id="u", to_user_id="v") == {"moved": 2}
    assert await routes.history("v") == [("b", "view"), ("a", "view")]
    assert store.totals() == (1, 1, 2)


async def test_an_email_address_is_one_user_in_any_case_and_other_ids_are_opaque(store):
    routes = Routes(store)
    await routes.write(*({"user_id": name} for name in ("Ann@Example.com", "ann@example.COM", "Bob", "bob", "@Bob")))
    assert (len(await routes.history("ANN@example.com")), store.totals().users) == (2, 4)
    await routes("delete_user", user_id="ann@example.com")
    assert sorted(store.sample_users(9)) == ["u:@Bob", "u:Bob", "u:bob"]


async def test_a_session_can_be_read_and_erased(store):
    routes = Routes(store)
    await routes.write({"user_id": "", "session_id": "u", "item_id": "b"}, {})
    assert [event["item_id"] for event in (await routes("get_session", session_id="u"))["events"]] == ["b"]
    await routes("delete_session", session_id="u")
    with pytest.raises(NotFound, match="session 'u'"):
        await routes("get_session", session_id="u")
    assert store.totals() == (1, 0, 1)


async def test_bad_requests_name_the_field(store):
    routes = Routes(store)
    nested = {"user_id": "v", "attributes": {"a": {"b": 1}}}
    for name, fields, message in [
        ("put_users", {"users": [{"user_id": "u"}, {}]}, "users[1].user_id is empty"),
        ("put_users", {"users": [{"user_id": "u"}, nested]}, "users[1].attributes.a must be"),
        ("get_user", {"user_id": "u", "page_token": "e1.x"}, "page_token"),
        ("get_user", {"user_id": "u", "limit": 1001}, "limit"),
        ("delete_user", {}, "user_id is empty"),
        ("merge_users", {"to_user_id": "u"}, "from_user_id is empty, and so is from_session_id"),
        ("merge_users", {"from_user_id": "u"}, "to_user_id is empty"),
        ("merge_users", {"from_user_id": "u", "to_user_id": "u"}, "the same user"),
        ("merge_users", {"from_user_id": "v", "from_session_id": "s", "to_user_id": "u"}, "both set"),
    ]:
        with pytest.raises(InvalidArgument) as refusal:
            await routes(name, **fields)
        assert message in str(refusal.value)
    assert store.totals() == (0, 0, 0)
