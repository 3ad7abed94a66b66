"""Every command and Python example in the README and the docs runs, page by page, in order."""

import gzip
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from workings.models.checkpoints.names import SHORT_NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
HUB_NAMES = {*SHORT_NAMES, *SHORT_NAMES.values()}
TINY_BUDGET = {"--steps": "2", "--epochs": "1", "--minutes": "0.005", "--seeds": "2"}


def examples(page):
    """Each is ("file", (name, text)), ("python", code) or ("command", words)."""
    for language, name, body in FENCE.findall(page.read_text(encoding="utf-8")):
        if name:
            yield "file", (name, body)
        elif language == "python":
            yield "python", body
        elif language == "sh":
            for line in body.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] in (["workings"], ["torchrun"]):
                    yield "command", words


def needs_hub(kind, example):
    words = re.findall(r'"([^"]+)"', example) if kind == "python" else example
    return kind != "file" and not HUB_NAMES.isdisjoint(words)


def cases():
    for page in PAGES:
        runnable = [each for each in examples(page) if each[0] != "file"]
        for hub in sorted({needs_hub(*each) for each in runnable}):
            marks = [pytest.mark.hub] if hub else []
            yield pytest.param(page, hub, marks=marks, id=page.name + "-hub" * hub)


def write_corpora(folder):
    """Stand-ins for the data that a reader brings."""
    animals = [("cat", "chat", "猫"), ("dog", "chien", "狗"), ("horse", "cheval", "马")]
    rows = [(f"{n} {en}", f"{n} {fr}", f"{n}{zh}") for n in range(40) for en, fr, zh in animals]
    english, french, _chinese = ("\n".join(column) + "\n" for column in zip(*rows, strict=True))
    for part in ("train", "val", "test2016"):
        (folder / f"{part}.en.gz").write_bytes(gzip.compress(english.encode()))
        (folder / f"{part}.fr.gz").write_bytes(gzip.compress(french.encode()))
    (folder / "cmn.txt").write_text("".join(f"{en}\t{zh}\n" for en, _, zh in rows), "utf-8")
    (folder / "story.txt").write_text("Once upon a time there was a cat.\n" + english, "utf-8")


def with_tiny_budget(words):
    if {"train", "compare"}.isdisjoint(words[:8]) or "--resume" in words:
        return words
    words = [TINY_BUDGET.get(before, word) for before, word in pairwise(["", *words])]
    if {"--steps", "--epochs", "--minutes"}.isdisjoint(words):
        words += ["--steps", "2"]
    return [*words, "--hold-out", "10"] if "compare" in words else words


def serve(arguments):
    command = [sys.executable, "-m", "workings", *arguments, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            with build_opener(ProxyHandler({})).open(address, timeout=60) as page:
                assert b"<html" in page.read()
        finally:
            server.terminate()


def run_command(run, words):
    program, *arguments = with_tiny_budget(words)
    if program == "torchrun":
        # Commands for several machines cannot run on one.
        if not any(each.startswith("--nnodes") for each in arguments):
            subprocess.run([sys.executable, "-m", "torch.distributed.run", *arguments], check=True)
    elif arguments[0] == "serve":
        serve(arguments)
    else:
        result = run(*arguments)
        allowed = (0, 1) if arguments[0] == "check" else (0,)
        assert result.exit_code in allowed, f"{shlex.join(words)}\n{result.stderr}"


@pytest.mark.parametrize(("page", "hub"), list(cases()))
def test_the_examples_run(page, hub, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpora(tmp_path)
    namespace = {"__name__": "example"}
    for kind, example in examples(page):
        if kind == "file":
            Path(example[0]).write_text(example[1], encoding="utf-8")
        elif needs_hub(kind, example) != hub:
            continue
        elif kind == "python":
            exec(compile(example, page.name, "exec"), namespace)
        else:
            run_command(run, example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
