"""The error that users are meant to read."""


class GannError(Exception):
    """Bad input or a refused request. The message is one line: file, cause, remedy."""
