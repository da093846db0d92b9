"""The error that users are meant to read."""


class GannError(Exception):
    """Bad input or a refused request. The message is one line: file, cause, remedy."""


class ChangedError(GannError):
    """A finished piece has other settings or inputs than those now given."""

    def __init__(self, difference: str) -> None:
        super().__init__(difference)
        self.difference = difference

    def __str__(self) -> str:
        return f"{self.difference}; choose another --out, or add --overwrite to start again"
