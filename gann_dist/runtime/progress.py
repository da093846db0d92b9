"""Progress on standard error: bars on a terminal, timestamped lines in a batch log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 10


def say(text: str) -> None:
    prefix = "" if sys.stderr.isatty() else time.strftime("%Y-%m-%d %H:%M:%S ")
    print(prefix + text, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call as each piece ends."""
    if sys.stderr.isatty():
        from rich import console, markup
        from rich import progress as bars

        columns = (
            "{task.description}",
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
        )
        with bars.Progress(*columns, console=console.Console(stderr=True)) as display:
            bar = display.add_task(markup.escape(title), total=total, completed=done)
            yield lambda: display.advance(bar)
        return

    say(f"{title}: {total - done} of {total} pieces to do")
    start = spoken = time.monotonic()

    def advance() -> None:
        nonlocal done, spoken
        done += 1
        if done == total or time.monotonic() - spoken > _SECONDS_BETWEEN_LINES:
            spoken = time.monotonic()
            say(f"{title}: {done} of {total} done in {spoken - start:.1f} s")

    yield advance
