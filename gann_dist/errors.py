"""The exceptions that reach users."""

import re


def without_secrets(text: str) -> str:
    """Fit for a log or a record: each URL loses its password and its signature."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\")]*", r"\1", re.sub(r"(?<=://)[^/\s]*@", "", text))


class GannError(Exception):
    """A fault that the user can mend. The message is one line: file, cause, remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class ChangedError(GannError):
    """A finished piece has other settings or inputs than those now given. The message is the difference."""

    def __str__(self) -> str:
        return f"{self.args[0]}; choose another --out, or add --overwrite to start again"


class HaltError(GannError):
    """A fault of the cluster or the storage, which every further job and stage would meet too."""


class StorageError(HaltError):
    """Nothing can be written, not even a record of the fault."""

    def __str__(self) -> str:
        return f"{self.args[0]}; finished pieces are kept; mend that, and repeat the command to resume"
