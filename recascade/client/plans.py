"""Calls without I/O, so that the sync and async clients share every decision.

A plan is a generator. It yields what to do next (send a request, or pause), is sent the answer or thrown the failure,
and returns the result. Each client only carries the steps out.
"""

import random
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import grpc
from google.protobuf.message import Message

from recascade.client.arguments import Event, new_event_id
from recascade.client.frames import DataFrame, records_of
from recascade.client.messages import to_message
from recascade.client.results import Rejection, WrittenEvents
from recascade.contracts import errors, limits
from recascade.v1 import recommender_pb2 as pb

T = TypeVar("T")
M = TypeVar("M", bound=Message)

NEVER_RETRIED = frozenset({"DeleteEvents", "DeleteItem", "DeleteUser", "DeleteSession", "MergeUsers"})
"""A second try could remove or move what was written after the first, and would misreport what was done."""
TRANSIENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.CANCELLED)
"""CANCELLED is how gRPC itself turns a call away from a server that is flooded or stopping."""
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
PART_BYTES = limits.MESSAGE_BYTES // 4
"""Leaves room for framing, and keeps each part well within a deadline."""
_ERRORS = {kind.code: kind for kind in errors.RecascadeError.__subclasses__() if kind.__module__ == errors.__name__}


class Send(NamedTuple):
    method: str
    request: Message
    timeout: float


class Pause(NamedTuple):
    seconds: float


Plan = Generator[Send | Pause, Any, T]


class Policy(NamedTuple):
    address: str
    timeout: float
    retries: int


def call(policy: Policy, method: str, request: Message) -> Plan[Any]:
    """One RPC and its retries, all within one deadline."""
    if request.ByteSize() > limits.MESSAGE_BYTES:
        raise errors.InvalidArgument(f"the request is over the limit of {limits.MESSAGE_BYTES} bytes; send less")
    deadline = time.monotonic() + policy.timeout
    retries, longest = 0 if method in NEVER_RETRIED else policy.retries, FIRST_PAUSE
    while True:
        try:
            return (yield Send(method, request, deadline - time.monotonic()))
        except grpc.RpcError as failure:
            pause = longest * random.uniform(0.5, 1)
            if failure.code() not in TRANSIENT or not retries or time.monotonic() + pause >= deadline:
                raise _translate(failure, policy) from None
        yield Pause(pause)
        retries, longest = retries - 1, min(2 * longest, LONGEST_PAUSE)


def _translate(failure: grpc.RpcError, policy: Policy) -> errors.RecascadeError:
    code, details = failure.code(), failure.details()
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        return errors.Unavailable(f"{policy.address} did not answer within the timeout of {policy.timeout:g} s")
    if code is grpc.StatusCode.CANCELLED:
        return errors.Unavailable(f"the call to {policy.address} was cancelled: the server may be flooded or stopping")
    if code is grpc.StatusCode.UNAVAILABLE:
        return errors.Unavailable(
            f"{policy.address} is unavailable; check that it is a running server's gRPC port, "
            f"and that both sides agree on TLS ({details})"
        )
    if kind := _ERRORS.get(code.name):
        return kind(details)
    return errors.RecascadeError(f"{code.name}: {details}")


def encode_all(
    kind: type[M], field: str, records: Iterable[Mapping[str, Any]] | DataFrame, malformed: dict[int, str] | None = None
) -> list[M]:
    """All of them before any is sent, so that a malformed one stores nothing.

    Given `malformed`, such a one is noted there and goes on as an empty message, which the server rejects in its place.
    """
    if isinstance(records, Mapping | str):
        raise errors.InvalidArgument(f"{field} must be a list, not {type(records).__name__}")
    messages = []
    for index, record in enumerate(records_of(records, kind.DESCRIPTOR.fields_by_name)):
        try:
            messages.append(to_message(kind, record, f"{field}[{index}]"))
        except errors.InvalidArgument as error:
            if malformed is None:
                raise
            malformed[index] = str(error)
            messages.append(kind())
    return messages


def encode_and_send_events(
    policy: Policy, events: Iterable[Event] | DataFrame, skip_invalid: bool
) -> Plan[WrittenEvents]:
    """Each gets an id before the first try, so that no retry counts it twice."""
    malformed: dict[int, str] = {}
    messages = encode_all(pb.Event, "events", events, malformed if skip_invalid else None)
    for message in messages:
        message.event_id = message.event_id or new_event_id()
    written = yield from send_events(policy, messages, skip_invalid)
    rejected = [Rejection(each.index, malformed.get(each.index, each.message)) for each in written.rejected]
    return WrittenEvents(written.accepted, written.duplicates, rejected)


def call_in_parts(
    policy: Policy, method: str, field: str, records: Sequence[Message], **options: Any
) -> Plan[list[tuple[int, Any]]]:
    """Sends `records` in order, within the server's limits. Returns each part's first index and its answer."""
    answers = []
    for start, stop in _parts(records):
        request = getattr(pb, f"{method}Request")(**{field: records[start:stop]}, **options)
        try:
            answers.append((start, (yield from call(policy, method, request))))
        except errors.RecascadeError as error:
            if not start:
                raise
            message = _renumber(str(error), field, start)
            raise type(error)(f"{message} (the first {start} {field} were written before this)") from None
    return answers


def send_events(policy: Policy, events: Sequence[pb.Event], skip_invalid: bool) -> Plan[WrittenEvents]:
    parts = yield from call_in_parts(policy, "WriteEvents", "events", events, skip_invalid=skip_invalid)
    return WrittenEvents(
        accepted=sum(answer.accepted for _, answer in parts),
        duplicates=sum(answer.duplicates for _, answer in parts),
        rejected=[
            Rejection(start + rejection.index, _renumber(rejection.message, "events", start))
            for start, answer in parts
            for rejection in answer.rejected
        ],
    )


def _parts(records: Sequence[Message]) -> Iterator[tuple[int, int]]:
    start = size = 0
    for index, record in enumerate(records):
        length = record.ByteSize()
        if index > start and (index - start == limits.BATCH_LENGTH or size + length > PART_BYTES):
            yield start, index
            start, size = index, 0
        size += length
    if records:
        yield start, len(records)


def _renumber(message: str, field: str, start: int) -> str:
    """The server counts from the start of its part; the caller, from the start of their list."""
    return re.sub(rf"^{field}\[(\d+)\]", lambda match: f"{field}[{start + int(match[1])}]", message)
