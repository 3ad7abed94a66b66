"""Short names: any dotted ending stands for the first step that ends so."""

from collections.abc import Collection

from workings.messages import WorkingsError, _, nearest

BACKWARD_PREFIXES = ("grad.", "updated.")

# Scopes that a family adds. Their steps yield a short name to those that every model has.
_ADDED_SCOPES = frozenset({"input_norm", "prediction"})

# What papers and tutorials call the steps whose spelling leads nowhere near.
_ALSO_CALLED = {
    "x": "input", "e": "embedding", "pe": "position", "p": "position", "query": "q",
    "queries": "q", "key": "k", "keys": "k", "value": "v", "values": "v", "qk": "scores",
    "mask": "masked", "softmax": "weights", "a": "weights", "alpha": "weights", "z": "context",
    "layernorm": "norm", "layer_norm": "norm", "gamma": "gain", "beta": "bias",
    "w1": "w_up", "w_1": "w_up", "b1": "b_up", "b_1": "b_up", "relu": "activation",
    "w2": "w_down", "w_2": "w_down", "b2": "b_down", "b_2": "b_down", "probs": "probabilities",
}  # fmt: skip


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
    scope, dot, role = name.lower().rpartition(".")
    meant = scope + dot + _ALSO_CALLED.get(role, role)
    if close := [meant] if meant in endings else nearest(name.lower(), sorted(endings)):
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
