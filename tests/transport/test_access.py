import ssl

import grpc
import httpx
import pytest

from recascade.serving.security import SecurityConfig
from recascade.v1 import recommender_pb2 as pb
from recascade.v1.recommender_pb2_grpc import RecommenderStub

KEYS = {role: f"{role}-0123456789abcdef" for role in ("page", "read", "events", "admin", "internal", "wrong")}
SHOP = "https://shop.example"


@pytest.fixture(scope="module")
def keyed(start_server):
    keys = {f"{role}_keys": [KEYS[role]] for role in ("page", "read", "events", "admin")}
    return start_server(security=SecurityConfig(**keys, internal_key=KEYS["internal"], cors_origins=[SHOP]))


def grpc_status(call, request, headers):
    statuses = {"OK": 200, "UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403}
    return statuses[call.future(request, metadata=list(headers.items())).code().name]


@pytest.mark.parametrize(
    ("role", "statuses", "metrics"),
    [
        (None, [401, 401, 401], 401),
        ("wrong", [401, 401, 401], 401),
        ("page", [200, 200, 403], 403),
        ("read", [200, 403, 403], 403),
        ("events", [200, 200, 403], 403),
        ("admin", [200, 200, 200], 200),
        ("internal", [403, 403, 403], 200),
    ],
)
def test_roles_guard_both_transports_alike(keyed, role, statuses, metrics):
    headers = {"authorization": f"Bearer {KEYS[role]}"} if role else {}
    responses = [keyed.http.post(path, headers=headers) for path in ("/v1/recommend", "/v1/events", "/v1/items")]
    assert [response.status_code for response in responses] == statuses
    assert not any("0123456789" in response.text for response in responses)
    calls = [
        (keyed.stub.Recommend, pb.RecommendRequest()),
        (keyed.stub.WriteEvents, pb.WriteEventsRequest()),
        (keyed.stub.PutItems, pb.PutItemsRequest()),
    ]
    assert [grpc_status(*call, headers) for call in calls] == statuses
    assert keyed.http.get("/metrics", headers=headers).status_code == metrics


@pytest.mark.parametrize("role", ["page", "read"])
def test_the_handler_learns_whether_a_page_is_calling(keyed, role):
    headers = {"authorization": f"Bearer {KEYS[role]}"}
    expected = (True, "127.0.0.1") if role == "page" else (False, "")
    keyed.http.get("/v1/recommend", headers=headers)
    assert (keyed.handlers.from_page, keyed.handlers.address) == expected
    keyed.handlers.from_page = None
    grpc_status(keyed.stub.Recommend, pb.RecommendRequest(), headers)
    assert (keyed.handlers.from_page, keyed.handlers.address) == expected
    assert keyed.http.get("/v1/items/7", headers=headers).status_code == (403 if role == "page" else 200)


def test_only_a_page_key_may_go_in_the_address(keyed):
    def post(key):
        return keyed.http.post(f"/v1/events?key={key}", content="{}", headers={"origin": SHOP})

    assert post(KEYS["page"]).headers["access-control-allow-origin"] == SHOP and keyed.handlers.from_page
    assert [post(KEYS[role]).status_code for role in ("page", "admin", "wrong")] == [200, 403, 401]


def test_only_probes_and_pages_need_no_key(keyed):
    paths = ("/healthz", "/readyz", "/", "/openapi.json")
    assert [keyed.http.get(path).status_code for path in paths] == [200, 200, 200, 401]


def test_cors_is_for_listed_origins_only(keyed):
    preflight = keyed.http.options("/v1/events", headers={"origin": SHOP})
    assert preflight.status_code == 204 and preflight.headers["access-control-allow-origin"] == SHOP
    assert "authorization" in preflight.headers["access-control-allow-headers"]
    assert keyed.http.get("/v1/recommend", headers={"origin": SHOP}).headers["access-control-allow-origin"] == SHOP
    for method in ("OPTIONS", "GET"):
        response = keyed.http.request(method, "/v1/recommend", headers={"origin": "https://other.example"})
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example:8080"},
        {"host": "127.0.0.1.rebound.example"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_another_sites_page_cannot_use_a_keyless_server(server, headers):
    server.handlers.last = None
    for method, path in (("POST", "/v1/events"), ("GET", "/v1/recommend"), ("GET", "/metrics")):
        assert server.http.request(method, path, headers=headers).status_code == 403
    assert server.handlers.last is None


def test_our_own_page_and_a_link_to_it_work_without_a_key(server):
    assert server.http.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200
    for host in ("localhost:9000", "127.0.0.1", "[::1]:8080", "[::1]"):
        headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
        assert server.http.post("/v1/events", headers=headers).status_code == 200


def test_both_ports_speak_tls(start_server, tls):
    server = start_server(security=SecurityConfig(**tls))
    trusted = ssl.create_default_context(cafile=tls["tls_ca"])
    assert httpx.get(f"https://localhost:{server.ports.http}/v1/recommend", verify=trusted, trust_env=False).is_success
    with grpc.secure_channel(server.target, grpc.ssl_channel_credentials(tls["tls_ca"].read_bytes())) as channel:
        assert RecommenderStub(channel).Recommend(pb.RecommendRequest()).items
    with pytest.raises(httpx.TransportError):
        server.http.get("/healthz")
    with pytest.raises(grpc.RpcError):
        server.stub.Recommend(pb.RecommendRequest(), timeout=10)
