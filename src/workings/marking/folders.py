"""Finding the files to mark."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from workings.messages import WorkingsError, _

# Hidden files, and the lock files and archive leftovers of Excel, LibreOffice and macOS.
_NOT_WORK = (".", "~$", "__MACOSX")


def sheets_in(
    names: Iterable[str], endings: tuple[str, ...], leave_out: Path | None = None
) -> list[str]:
    """Each file once. A folder stands for those in it and below it, but not in `leave_out`."""
    files: list[str] = []
    for name in names:
        if os.path.isdir(name):  # noqa: PTH112 - unlike Path, it takes any name
            found = list(_walk(name, endings, leave_out))
            if not found:
                raise WorkingsError(
                    _(
                        "{folder} has no file that ends in: {endings}.",
                        folder=name,
                        endings=", ".join(endings),
                    )
                )
            files += found
        elif "*" in name and not os.path.exists(name):  # noqa: PTH110 - Windows leaves it to us
            files += sorted(glob.glob(name)) or [name]  # noqa: PTH207
        else:
            files.append(name)
    return list(dict.fromkeys(files))


def keys_folder(folder: Path) -> Path:
    """The keys themselves, when given the folder that `exercise` wrote."""
    return folder / "keys" if (folder / "keys").is_dir() else folder


def _walk(top: str, endings: tuple[str, ...], leave_out: Path | None) -> Iterator[str]:
    skipped = leave_out and leave_out.resolve()
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(
            each
            for each in folders
            if not each.startswith(_NOT_WORK) and Path(folder, each).resolve() != skipped
        )
        for name in sorted(names):
            if name.lower().endswith(endings) and not name.startswith(_NOT_WORK):
                yield str(Path(folder, name))
