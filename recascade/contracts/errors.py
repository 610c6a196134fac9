"""Failures that a user can act on. Each message names the cause and, where there is one, the remedy."""

from typing import ClassVar


class RecascadeError(Exception):
    """Reported as one message with no traceback. Anything else that is raised is a bug."""

    code: ClassVar[str] = "INTERNAL"
    """The name of the gRPC status."""


class InvalidArgument(RecascadeError):
    code = "INVALID_ARGUMENT"


class NotFound(RecascadeError):
    code = "NOT_FOUND"


class FailedPrecondition(RecascadeError):
    code = "FAILED_PRECONDITION"


class Unauthenticated(RecascadeError):
    code = "UNAUTHENTICATED"


class PermissionDenied(RecascadeError):
    code = "PERMISSION_DENIED"


class ResourceExhausted(RecascadeError):
    code = "RESOURCE_EXHAUSTED"


class Unavailable(RecascadeError):
    """The store or a service is out of reach. A write that ends so may or may not have been stored."""

    code = "UNAVAILABLE"


class DataLoss(RecascadeError):
    """Stored bytes are cut short or corrupt."""

    code = "DATA_LOSS"
