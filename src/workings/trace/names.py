"""Short names: any dotted ending stands for the first step that ends so."""

from collections.abc import Collection

from workings.messages import WorkingsError, _, nearest

BACKWARD_PREFIXES = ("grad.", "updated.")

# Scopes that a family adds. Their steps yield a short name to those that every model has.
_ADDED_SCOPES = frozenset({"input_norm", "prediction"})


def full_name(name: str, names: Collection[str]) -> str:
    """The one of `names`, in the order they are computed, that `name` stands for."""
    if name in names:
        return name
    matches = [each for each in names if each.endswith(f".{name}")]
    if name == "output":
        candidates = dict.fromkeys(_shortest(each, names, least=2) for each in matches)
        raise WorkingsError(
            _(
                "Several steps are called output. Say which: {candidates}.",
                candidates=", ".join([*candidates][:5] + [*candidates][5:][-1:]),
            )
        )
    if matches:
        return min(matches, key=lambda each: not _ADDED_SCOPES.isdisjoint(each.split(".")[:-1]))

    depth = name.count(".") + 1
    endings = {".".join(each.split(".")[-n:]) for each in names for n in (depth, depth + 1)}
    if close := nearest(name.lower(), sorted(endings)):
        raise WorkingsError(
            _(
                "This model has no step called {name}. The nearest names are: {nearest}.",
                name=name[:80],
                nearest=", ".join(close),
            )
        )
    roles = dict.fromkeys(each.rpartition(".")[2] for each in names)
    raise WorkingsError(
        _(
            "This model has no step called {name}. Its names end in: {roles}.",
            name=name[:80],
            roles=", ".join(roles),
        )
    )


def short_name(name: str, names: Collection[str]) -> str:
    """The shortest name that stands for the full name `name`."""
    return _shortest(name, names, least=2 if name.endswith(".output") else 1)


def _shortest(name: str, names: Collection[str], least: int) -> str:
    parts = name.split(".")
    endings = (".".join(parts[-n:]) for n in range(least, len(parts)))
    return next((ending for ending in endings if full_name(ending, names) == name), name)
