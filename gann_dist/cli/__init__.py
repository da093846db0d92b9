"""Argument parsing and printing."""

import signal
import sys
from typing import NoReturn

import click

from gann_dist.errors import GannError


def main() -> None:
    """Run a command. Whatever the user can mend ends in one line, and no traceback."""
    # A batch queue ends a job with SIGTERM, which deserves the same tidy stop as Ctrl-C.
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        from gann_dist.cli.commands import gann

        gann.main(prog_name="gann", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except _Interrupted as stop:
        _fail("interrupted; finished pieces are kept, so repeat the command to resume", 128 + stop.args[0])
    except (GannError, OSError) as error:
        _fail(str(error), 1)


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, which click would answer with a line of its own."""


def _interrupt(number: int, frame: object) -> None:
    raise _Interrupted(number)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"gann: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)
