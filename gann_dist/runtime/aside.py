"""`--overwrite` sets the old output aside until the new one is sealed, so that a slip loses nothing."""

from upath import UPath

from gann_dist.runtime.files import is_local, remove
from gann_dist.runtime.output import Output
from gann_dist.runtime.storage import objects_under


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
        names = objects_under(output.previous)
        for name in sorted(names, key=lambda name: name.endswith("seal.json")):
            relative = name.removeprefix(f"{output.previous.path}/")
            _move(output.previous / relative, output.path / relative)
        remove(output.previous)


def _move(source: UPath, target: UPath) -> None:
    if is_local(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        return
    # An object store has no renaming. The seal is the first to go.
    names = sorted(objects_under(source), key=lambda name: not name.endswith("seal.json"))
    for name in names:
        source.fs.cp_file(name, target.path + name.removeprefix(source.path))
        source.fs.rm_file(name)
