"""Marking 100 sheets, beside starting the command for one."""

import math
import tempfile
from pathlib import Path

import numpy as np
import yaml
from timing import interleaved, python, report

SHEETS = 100


def answers(givens: dict, number: int) -> dict:
    """Half are right, a quarter have a known mistake, and a quarter a slip."""
    q, k, v = (np.array(givens["input"]) @ givens[f"w_{role}"] for role in "qkv")
    scaled = (q @ k.T / (3 if number % 4 == 2 else math.sqrt(3))).round(2)
    weights = (np.exp(scaled) / np.exp(scaled).sum(axis=1, keepdims=True)).round(2)
    if number % 4 == 3:
        weights[1] += 0.1
    steps = {"q": q, "k": k, "v": v, "scores": q @ k.T, "scaled": scaled, "weights": weights}
    return {
        name: each.round(2).tolist() for name, each in (steps | {"context": weights @ v}).items()
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        python("-m", "workings", "exercise", "--out", folder, "--count", str(SHEETS))
        sheets, keys = Path(folder, "sheets"), Path(folder, "keys")
        for number, path in enumerate(sorted(sheets.iterdir())):
            sheet = yaml.safe_load(path.read_text(encoding="utf-8"))
            sheet["answers"] = answers(sheet["given"], number)
            path.write_text(yaml.safe_dump(sheet, default_flow_style=None), encoding="utf-8")

        def check(*arguments: object) -> None:
            python("-m", "workings", "check", *map(str, arguments), allowed=(0, 1))

        seconds = interleaved(
            {
                "one": lambda: check(min(sheets.iterdir())),
                "all": lambda: check(sheets),
                "class": lambda: check(sheets, "--key", keys, "--out", Path(folder, "marks.csv")),
            },
            rounds=5,
        )
    report(f"check on {SHEETS} sheets / on one", seconds["all"] / seconds["one"], "at most 10")
    report(
        f"check --key on {SHEETS} sheets / on one", seconds["class"] / seconds["one"], "at most 10"
    )


if __name__ == "__main__":
    main()
