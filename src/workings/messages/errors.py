"""How the package tells a user that something is wrong, or worth knowing."""

import importlib.util
import logging
from collections.abc import Iterable

from workings.messages.catalogue import _


class WorkingsError(ValueError):
    """Unusable input. The message names the place and the cause; commands exit with status 2."""


def notify(message: str) -> None:
    """Say something that is not a result, such as a guessed encoding, on standard error."""
    logging.getLogger("workings").warning("%s", message)


def nearest(word: str, candidates: Iterable[str], most: int = 3) -> list[str]:
    """The candidates that `word` may be a misspelling of."""
    import difflib

    return difflib.get_close_matches(word[:200], list(candidates), n=most, cutoff=0.5)


def require_torch() -> None:
    """Refuse, with the install command, when the `train` extra is missing."""
    if importlib.util.find_spec("torch") is None:
        raise WorkingsError(
            _(
                "This needs PyTorch, which comes with the train extra. "
                'In your copy of Workings, run: pip install ".[train]"'
            )
        )
