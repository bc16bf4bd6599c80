"""What can go wrong: errors stop the work, and notices travel with the result."""

from dataclasses import dataclass


class TracekitError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class InputError(TracekitError):
    """A file is missing, damaged or not what it should be."""


class UsageError(TracekitError):
    """An option is malformed, or does not fit the input."""


@dataclass(frozen=True)
class Notice:
    """A warning that qualifies a result. Scripts may rely on `code`, but not on the wording."""

    code: str
    message: str
