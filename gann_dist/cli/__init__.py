"""Argument parsing and printing."""

import signal
import sys
import time
from typing import NoReturn

from gann_dist.errors import GannError, without_secrets

_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # a batch queue's SIGTERM deserves the same tidy stop
_SECONDS_TO_TIDY = 10


def main() -> None:
    """Run a command. Whatever the user can mend ends in one line, and no traceback."""
    stop = _Stop()
    try:
        try:
            stop.listen()
            _run()
        finally:
            stop.ignore()
    except BaseException as error:
        # Whatever the exception: a library that is interrupted may raise one of its own instead.
        if stop.number:
            _fail(
                "interrupted; finished pieces are kept; repeat the command (without --overwrite) to resume",
                128 + stop.number,
            )
        if isinstance(error, Exception):
            from gann_dist.runtime.storage import storage_error

            if (told := storage_error(error)) or isinstance(error, GannError | OSError):
                _fail(without_secrets(str(told or error)), 1)
        raise


def _run() -> None:
    import click

    from gann_dist.cli.commands import gann

    try:
        gann.main(prog_name="gann", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, which click would answer with a line of its own."""


class _Stop:
    """Turns Ctrl-C into an exception, and keeps a second Ctrl-C from breaking off the tidying up."""

    number = 0
    until = 0.0  # signals are ignored before this time

    def listen(self) -> None:
        for number in _SIGNALS:
            signal.signal(number, self._interrupt)

    def ignore(self) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def _interrupt(self, number: int, frame: object) -> None:
        if time.monotonic() > self.until:
            self.number, self.until = number, time.monotonic() + _SECONDS_TO_TIDY
            raise _Interrupted


def _fail(message: str, code: int) -> NoReturn:
    print(f"gann: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(code)
