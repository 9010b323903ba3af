"""Requests that are refused for another reason than bad input."""


class Refused(Exception):
    status: int
    headers: dict[str, str] = {}


class Unauthorized(Refused):
    status = 401
    headers = {"WWW-Authenticate": "Bearer"}


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    """The job's state does not allow it."""

    status = 409


class QueueFull(Refused):
    status = 429
    headers = {"Retry-After": "5"}
