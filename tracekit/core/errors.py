"""The errors that stop the work. What only qualifies a result is a `Notice`."""


class TracekitError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class InputError(TracekitError):
    """A file is missing, damaged or not what it should be."""


class UsageError(TracekitError):
    """An option is malformed, or does not fit the input."""
