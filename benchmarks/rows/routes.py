"""The time of every route, one call at a time, through HTTP, gRPC and the Python client."""

import http.client
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any

import grpc

from benchmarks.bench import NO_RETRAINING, NO_RETRAINING_NOTE, Bench, DataSet, product_page
from benchmarks.results import Invalid, Result
from recascade.client import Client
from recascade.client.messages import to_request
from recascade.v1.recommender_pb2_grpc import RecommenderStub
from recascade_app.loadtest.http_sender import route_of
from recascade_app.loadtest.load import Call
from recascade_app.loadtest.local_server import local_server

CALLS_PER_SECOND = 12
"""Calls of each route by each way, for each of `--seconds`."""


def _round(data: DataSet, number: int) -> dict[str, Call]:
    """One call of every route, in an order that gives each something to do."""
    user, item = data.asked_users[number % len(data.asked_users)], data.items[number * 37 % len(data.items)]
    some = data.items[number % 50 :][:50]
    new_user, new_item, session = (f"routes-{kind}-{number}" for kind in ("user", "item", "session"))
    calls = [
        Call("Recommend", {"user_id": user}),
        Call("Similar", {"item_ids": [item]}),
        Call("Trending", {"user_id": user}),
        Call("Rank", {"user_id": user, "item_ids": some}),
        Call("History", {"user_id": user}),
        Call("Lists", {"user_id": user, "lists": product_page(item)}),
        Call("Predict", {"user_id": user, "item_ids": some}),
        Call("Neighbours", {"item_id": item}),
        Call("ListItems", {}),
        Call("GetItem", {"item_id": item}),
        Call("GetUser", {"user_id": user}),
        Call("Stats", {}),
        Call("PutUsers", {"users": [{"user_id": new_user, "attributes": {"country": "DE"}}]}),
        Call("WriteEvents", {"events": [{"session_id": session, "item_id": item}]}),
        Call("GetSession", {"session_id": session}),
        Call("MergeUsers", {"from_session_id": session, "to_user_id": new_user}),
        Call("DeleteEvents", {"user_id": new_user, "item_id": item}),
        Call("DeleteSession", {"session_id": session}),
        Call("DeleteUser", {"user_id": new_user}),
        Call("PutItems", {"items": [{"item_id": new_item, "title": "Rose hand cream"}]}),
        Call("PatchItems", {"items": [{"item_id": new_item, "attributes": {"stock": number}}]}),
        Call("DeleteItem", {"item_id": new_item}),
        Call("PutScenario", {"name": "routes", "pins": [{"item_id": item, "position": 1}]}),
        Call("PutExperiment", {"name": "routes", "scenario": "routes", "arms": [{"name": "a"}, {"name": "b"}]}),
        Call("ListScenarios", {}),
        Call("DeleteExperiment", {"name": "routes"}),
        Call("DeleteScenario", {"name": "routes"}),
    ]
    merchandised = {
        "item_ids": [item],
        "pins": [{"item_id": some[0], "position": 1}],
        "blocked_pairs": [{"seed_id": item, "item_id": some[1]}],
        "filters": [{"attribute": "tags", "same_as_seed": True}],
    }
    return {call.rpc: call for call in calls} | {
        "Recommend after an item write": Call("Recommend", {"user_id": user}),
        "Similar, with a pin, a block and a filter on the seed": Call("Similar", merchandised),
        "Recommend, anonymous": Call("Recommend", {}),
        "Recommend, explained with items": Call("Recommend", {"user_id": user, "explain": True, "include_items": True}),
    }


def _by_http(link: http.client.HTTPConnection, call: Call) -> None:
    link.request(*route_of(call), headers={"content-type": "application/json"})
    response = link.getresponse()
    body = response.read()
    if response.status != 200:
        raise Invalid(f"{call.rpc} answered {response.status}: {body[:300]!r}")


def _by_grpc(stub: RecommenderStub, call: Call) -> None:
    getattr(stub, call.rpc)(to_request(call.rpc, call.fields))


def _by_client(client: Client, call: Call) -> None:
    getattr(client, re.sub(r"(?<!^)(?=[A-Z])", "_", call.rpc).lower())(**call.fields)


def _medians(send: Callable[[Call], Any], rounds: list[dict[str, Call]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in rounds[0]}
    for calls in rounds:
        for name, call in calls.items():
            started = time.perf_counter()
            send(call)
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: statistics.median(taken) for name, taken in times.items()}


def routes(bench: Bench) -> Iterator[Result]:
    """The median time of every route on small, through the client, gRPC and HTTP."""
    numbers, length = count(), max(3, round(CALLS_PER_SECOND * bench.seconds))
    with (
        bench.small.copy() as store,
        local_server(store, variables=NO_RETRAINING) as server,
        closing(http.client.HTTPConnection(server.http)) as link,
        grpc.insecure_channel(server.grpc) as channel,
        Client(server.grpc) as client,
    ):
        client.write_events([{"user_id": "routes-rater", "item_id": bench.small.items[0], "rating": 4}])
        ways = {
            "HTTP": partial(_by_http, link),
            "gRPC": partial(_by_grpc, RecommenderStub(channel)),
            "client": partial(_by_client, client),
        }
        medians = {
            way: _medians(send, [_round(bench.small, next(numbers)) for _ in range(length)])
            for way, send in ways.items()
        }
    method = f"Here and below, the median of {length} calls in a row from Python. {NO_RETRAINING_NOTE}"
    for name in medians["HTTP"]:
        times = {way: medians[way][name] for way in ways}
        work = f"{name} by the client (by HTTP: {times['HTTP']:.3g} ms)"
        yield Result(work, "ms", times["client"], times["gRPC"], "bare gRPC", method=method, details=times)
        method = ""
