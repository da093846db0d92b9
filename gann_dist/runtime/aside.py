"""`--overwrite` sets the old output aside until the new one is sealed, so that a slip loses nothing."""

from upath import UPath

from gann_dist.runtime.files import remove
from gann_dist.runtime.output import Output


def set_aside(output: Output) -> None:
    if output.previous.exists():
        output.clear()  # an earlier overwrite did not finish, and what it set aside is the last whole result
        return
    parts = [output, *output.children()]
    files = [part.path / name for part in parts for name in part.files()]
    # Ledgers go first, since without its seal nothing counts as whole.
    for path in [*(part.ledger for part in parts), *files]:
        if path.exists():
            _move(path, output.previous / path.relative_to(output.path).as_posix())
    output.sweep(path.relative_to(output.path).as_posix() for path in files)


def restore(output: Output) -> None:
    if output.previous.exists():
        output.discard()
        names = output.previous.fs.find(output.previous.path)
        for name in sorted(names, key=lambda name: name.endswith("seal.json")):
            relative = name.removeprefix(f"{output.previous.path}/")
            _move(output.previous / relative, output.path / relative)
        remove(output.previous)


def _move(source: UPath, target: UPath) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.fs.mv(source.path, target.path, recursive=True)
