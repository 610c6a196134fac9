"""The public calls, each written once as a plan. They block on a `Client` and are awaited on an `AsyncClient`."""

from collections.abc import Callable, Coroutine, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, TypeVar, Unpack, cast, overload

from recascade.client import results
from recascade.client.arguments import Attributes, Event, ExperimentArm, Id, Item, ListOptions, ListQuery, User
from recascade.client.frames import DataFrame
from recascade.client.messages import to_plain, to_request, to_result
from recascade.client.plans import Plan, Policy, call, call_in_parts, encode_all, encode_and_send_events
from recascade.v1 import recommender_pb2 as pb

if TYPE_CHECKING:
    from recascade.client.clients import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")


class _Method(Generic[P, T]):
    """Tells a type checker what a plan becomes on each client. It has no instances."""

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any: ...


def _planned(plan: Callable[Concatenate[Any, P], Plan[T]]) -> _Method[P, T]:
    @wraps(plan)
    def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return client._run(plan(client, *args, **kwargs))

    return cast(_Method[P, T], method)


class Calls:
    _policy: Policy

    def _call(self, method: str, /, **fields: Any) -> Plan[Any]:
        return call(self._policy, method, to_request(method, fields))

    def _fetch(self, method: str, result: type[T], /, **fields: Any) -> Plan[T]:
        return to_result((yield from self._call(method, **fields)), result)

    @_planned
    def write_events(
        self, events: Iterable[Event] | DataFrame, *, skip_invalid: bool = False
    ) -> Plan[results.WrittenEvents]:
        """Stores events durably. A list over the server's limit goes in parts, each of them all or nothing."""
        return (yield from encode_and_send_events(self._policy, events, skip_invalid))

    @_planned
    def delete_events(
        self, *, item_id: Id, user_id: Id | None = None, session_id: Id | None = None, action: str | None = None
    ) -> Plan[int]:
        """Takes back a visitor's events on one item, and returns how many there were."""
        fields = {"user_id": user_id, "session_id": session_id, "item_id": item_id, "action": action}
        return (yield from self._call("DeleteEvents", **fields)).deleted

    @_planned
    def recommend(self, user_id: Id | None = None, **options: Unpack[ListOptions]) -> Plan[results.Recommendations]:
        """The items that this visitor is most likely to want next."""
        return (yield from self._fetch("Recommend", results.Recommendations, user_id=user_id, **options))

    @_planned
    def similar(
        self,
        item_ids: Iterable[Id],
        *,
        kind: Literal["ALIKE", "BOUGHT_TOGETHER"] = "ALIKE",
        min_support: int | None = None,
        user_id: Id | None = None,
        **options: Unpack[ListOptions],
    ) -> Plan[results.ItemList]:
        """Items like the given ones, or bought with them."""
        fields = {"item_ids": item_ids, "kind": kind, "min_support": min_support, "user_id": user_id}
        return (yield from self._fetch("Similar", results.ItemList, **fields, **options))

    @_planned
    def trending(self, user_id: Id | None = None, **options: Unpack[ListOptions]) -> Plan[results.ItemList]:
        """What is hot now, in the visitor's groups where they are known."""
        return (yield from self._fetch("Trending", results.ItemList, user_id=user_id, **options))

    @_planned
    def rank(
        self,
        item_ids: Iterable[Id],
        *,
        user_id: Id | None = None,
        keep_order: float | None = None,
        **options: Unpack[ListOptions],
    ) -> Plan[results.Ranking]:
        """Orders your own items for this visitor."""
        fields = {"item_ids": item_ids, "user_id": user_id, "keep_order": keep_order}
        return (yield from self._fetch("Rank", results.Ranking, **fields, **options))

    @_planned
    def history(
        self, user_id: Id | None = None, *, actions: Iterable[str] | None = None, **options: Unpack[ListOptions]
    ) -> Plan[results.ItemList]:
        """The visitor's own items, latest first."""
        return (yield from self._fetch("History", results.ItemList, user_id=user_id, actions=actions, **options))

    @_planned
    def lists(
        self,
        lists: Iterable[ListQuery],
        *,
        user_id: Id | None = None,
        session_id: Id | None = None,
        recent_item_ids: Iterable[Id] | None = None,
        context: Attributes | None = None,
    ) -> Plan[list[results.ListResult]]:
        """All the lists of a page, in the order asked, with no item twice."""
        who = {"user_id": user_id, "session_id": session_id, "recent_item_ids": recent_item_ids, "context": context}
        answer = yield from self._call("Lists", lists=lists, **who)
        return [to_result(one, results.ListResult) for one in answer.lists]

    @_planned
    def predict(self, user_id: Id, item_ids: Iterable[Id]) -> Plan[results.Predictions]:
        """The ratings that a user would give, in the order asked."""
        return (yield from self._fetch("Predict", results.Predictions, user_id=user_id, item_ids=item_ids))

    @_planned
    def neighbours(self, item_id: Id, *, limit: int | None = None) -> Plan[list[results.Neighbour]]:
        """An item's nearest neighbours with the formula's own values, for diagnosis."""
        answer = yield from self._call("Neighbours", item_id=item_id, limit=limit)
        return [results.Neighbour(one.item_id, one.similarity, one.co_users) for one in answer.neighbours]

    @_planned
    def put_items(self, items: Iterable[Item] | DataFrame) -> Plan[int]:
        """Adds or replaces items, and returns how many. A replaced item keeps `hidden` unless it is given."""
        parts = yield from call_in_parts(self._policy, "PutItems", "items", encode_all(pb.Item, "items", items))
        return sum(answer.accepted for _, answer in parts)

    @_planned
    def patch_items(self, items: Iterable[Item] | DataFrame) -> Plan[results.PatchedItems]:
        """Changes the fields and attributes given. An attribute set to None is removed."""
        parts = yield from call_in_parts(self._policy, "PatchItems", "items", encode_all(pb.Item, "items", items))
        return results.PatchedItems(
            accepted=sum(answer.accepted for _, answer in parts),
            not_found=[item_id for _, answer in parts for item_id in answer.not_found],
        )

    @_planned
    def list_items(
        self, *, search: str | None = None, limit: int | None = None, page_token: str | None = None
    ) -> Plan[results.ItemPage]:
        """A page of the catalogue. `pages` gives them all."""
        return (
            yield from self._fetch("ListItems", results.ItemPage, search=search, limit=limit, page_token=page_token)
        )

    @_planned
    def get_item(self, item_id: Id) -> Plan[results.Item]:
        """One item. Raises NotFound."""
        return (yield from self._fetch("GetItem", results.Item, item_id=item_id))

    @_planned
    def delete_item(self, item_id: Id) -> Plan[None]:
        """Removes an item from every list."""
        yield from self._call("DeleteItem", item_id=item_id)

    @_planned
    def put_users(self, users: Iterable[User] | DataFrame) -> Plan[int]:
        """Sets users' attributes, replacing the ones they had, and returns how many users were written."""
        parts = yield from call_in_parts(self._policy, "PutUsers", "users", encode_all(pb.User, "users", users))
        return sum(answer.accepted for _, answer in parts)

    @_planned
    def get_user(
        self, user_id: Id, *, limit: int | None = None, page_token: str | None = None
    ) -> Plan[results.UserPage]:
        """A user's attributes and a page of their events, newest first. Raises NotFound."""
        return (
            yield from self._fetch("GetUser", results.UserPage, user_id=user_id, limit=limit, page_token=page_token)
        )

    @_planned
    def delete_user(self, user_id: Id) -> Plan[None]:
        """Removes a user's data at once, and their effect on the models at the next training."""
        yield from self._call("DeleteUser", user_id=user_id)

    @_planned
    def get_session(
        self, session_id: Id, *, limit: int | None = None, page_token: str | None = None
    ) -> Plan[results.SessionPage]:
        """A page of a session's events, newest first. Raises NotFound."""
        fields = {"session_id": session_id, "limit": limit, "page_token": page_token}
        return (yield from self._fetch("GetSession", results.SessionPage, **fields))

    @_planned
    def delete_session(self, session_id: Id) -> Plan[None]:
        """Removes a session's data. A user whom it was merged into stays."""
        yield from self._call("DeleteSession", session_id=session_id)

    @_planned
    def merge_users(
        self, *, to_user_id: Id, from_user_id: Id | None = None, from_session_id: Id | None = None
    ) -> Plan[int]:
        """Moves a session's or a user's events to another user, as at log-in, and returns how many moved."""
        fields = {"from_user_id": from_user_id, "from_session_id": from_session_id, "to_user_id": to_user_id}
        return (yield from self._call("MergeUsers", **fields)).moved

    @_planned
    def list_scenarios(self) -> Plan[results.Merchandising]:
        """The scenarios and experiments, from the config and from the store."""
        return (yield from self._fetch("ListScenarios", results.Merchandising))

    @_planned
    def put_scenario(self, name: str, *, etag: str | None = None, **fields: Any) -> Plan[dict[str, Any]]:
        """Adds or replaces a scenario, given its list options, and returns it as stored.

        With `etag`, it raises FailedPrecondition if somebody else has saved since.
        """
        return to_plain((yield from self._call("PutScenario", name=name, etag=etag, **fields)))

    @_planned
    def delete_scenario(self, name: str, *, etag: str | None = None) -> Plan[None]:
        """Removes a stored scenario."""
        yield from self._call("DeleteScenario", name=name, etag=etag)

    @_planned
    def put_experiment(
        self,
        name: str,
        *,
        arms: Iterable[ExperimentArm],
        scenario: str | None = None,
        etag: str | None = None,
        **fields: Any,
    ) -> Plan[dict[str, Any]]:
        """Starts or replaces an experiment on the requests that name `scenario`, and returns it as stored."""
        fields |= {"name": name, "arms": arms, "scenario": scenario, "etag": etag}
        return to_plain((yield from self._call("PutExperiment", **fields)))

    @_planned
    def delete_experiment(self, name: str, *, etag: str | None = None) -> Plan[None]:
        """Stops a stored experiment."""
        yield from self._call("DeleteExperiment", name=name, etag=etag)

    @_planned
    def stats(self) -> Plan[results.Stats]:
        """Sizes, the live model, and how widely the lists spread."""
        return (yield from self._fetch("Stats", results.Stats))
