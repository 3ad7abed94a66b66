"""Training, saving, and handing a model over to PyTorch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workings.messages import WorkingsError, _, require_torch
from workings.models.network import Network, Source

if TYPE_CHECKING:
    from workings.training.corpus import Corpus
    from workings.training.module import TransformerModule
    from workings.training.recipe import DataFiles, Recipe

FilePath = str | os.PathLike[str]
Data = FilePath | Iterable[FilePath] | Iterable[tuple[str, str]] | Mapping[str, str]


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """What `train` measured. The scores are on the validation data, and None without any."""

    steps: int
    seconds: float
    loss: float  # on the last batches of training
    validation_loss: float | None
    exact: float | None  # percent of translations, or of a language model's next tokens
    bleu: float | None
    chrf: float | None
    metrics: list[dict[str, Any]]  # the lines of metrics.csv
    _summary: str = field(compare=False)

    def __repr__(self) -> str:
        return self._summary


class Training:
    _source: Source

    def train(
        self,
        data: Data | None = None,
        *,
        epochs: int | None = None,
        minutes: float | None = None,
        steps: int | None = None,
        validation: Data | None = None,
        out: FilePath | None = None,
        resume: bool = False,
        overwrite: bool = False,
        columns: str | None = None,
        encoding: str | None = None,
        device: str | None = None,
        quiet: bool = False,
        **settings: Any,
    ) -> TrainingResult:
        """Train this model in place; a model that is already trained is trained further.

        `data` is (source, target) pairs, texts for a decoder, or files as `workings train` takes
        them; with none, the built-in number task. Give one budget. With `out`, checkpoints go to
        that folder, and `resume` goes on from them. `settings` are the flags under "Training" in
        `workings train --help`, such as `learning_rate=0.001`.

        After Ctrl-C the model keeps what it has learned so far.
        """
        require_torch()
        from workings.training import job
        from workings.training.folder import RunFolder
        from workings.training.recipe import TRAINING_OPTIONS, unknown_option
        from workings.training.summary import summary

        for name in settings.keys() - TRAINING_OPTIONS:
            raise unknown_option(name, list(TRAINING_OPTIONS))
        if settings.get("vectors") is not None:
            settings["vectors"] = str(Path(settings["vectors"]).absolute())
        settings |= {"epochs": epochs, "minutes": minutes, "steps": steps}
        folder = None if out is None else Path(out)
        handling = job.Handling(folder, resume, overwrite, device, quiet=quiet)
        saved = RunFolder(folder).record() if folder and resume else None
        recipe, start = _starting_point(self._source, saved.recipe if saved else None, folder)
        recipe = recipe.with_options(settings)

        if saved and saved.recipe.files and data is None:
            data, validation = (
                saved.recipe.files.paths or None,
                saved.recipe.files.validation or None,
            )
            columns, encoding = saved.recipe.files.columns, saved.recipe.files.encoding
        corpus, files = _corpus(data, validation, columns, encoding, recipe.config.architecture)
        outcome = job.train(replace(recipe, files=files), corpus, handling, start)
        self._source = replace(outcome.network, name=str(folder or "trained"))
        if outcome.interrupted:
            raise KeyboardInterrupt

        history, scores = outcome.history, outcome.scores
        return TrainingResult(
            history.step,
            history.seconds,
            history.points[-1].loss if history.points else float("nan"),
            scores.loss if scores else None,
            scores.exact if scores else None,
            scores.bleu if scores else None,
            scores.chrf if scores else None,
            [point._asdict() for point in history.points],
            summary(outcome, folder),
        )

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Write a run folder, which `workings.load` and every command open."""
        from workings.models.runs import save_run

        save_run(self._source.network(), Path(folder), overwrite)

    def to_torch(self) -> TransformerModule:
        """A copy of this model as an `nn.Module`, in evaluation mode. See its `forward`."""
        require_torch()
        from workings.training.module import TransformerModule

        return TransformerModule(self._source.network()).eval()


def _starting_point(
    source: Source, saved: Recipe | None, folder: Path | None
) -> tuple[Recipe, Network | None]:
    """The recipe before the call's own settings, and the model if it is already trained."""
    from workings.models.untrained import Untrained
    from workings.training.recipe import Recipe

    recipe = saved or Recipe()
    if isinstance(source, Untrained):
        recipe = replace(recipe, config=source.config, start_from=None)
        return recipe if saved else recipe.with_options({"seed": source.seed}), None
    start = source.network()
    if saved and folder and Path(start.name).resolve() == folder.resolve():
        return saved, start if saved.start_from else None  # this model is the interrupted run
    return replace(recipe, config=start.config, start_from=start.name), start


def _corpus(
    data: Data | None,
    validation: Data | None,
    columns: str | None,
    encoding: str | None,
    architecture: str,
) -> tuple[Corpus, DataFiles | None]:
    """The corpus, and its files if all of it came from files."""
    from workings.training.corpus import Corpus, Part
    from workings.training.reading import absolute, part_from, read_corpus, read_part
    from workings.training.recipe import DataFiles

    paths, validation_paths = _paths(data), _paths(validation)
    how = DataFiles(paths or (), validation_paths or (), columns, encoding)
    if paths is not None and validation_paths is not None:
        files = replace(how, paths=absolute(paths), validation=absolute(validation_paths))
        return read_corpus(how, architecture), files

    def part(given: Any, names: tuple[str, ...] | None) -> Part:
        return part_from(given) if names is None else read_part(names, how, architecture)

    corpus = read_corpus(DataFiles()) if data is None else Corpus(part(data, paths))
    if validation is not None:
        corpus = replace(corpus, validation=part(validation, validation_paths))
    return corpus, None


def _paths(data: Data | None) -> tuple[str, ...] | None:
    """The files that `data` names; None if it holds the sentences themselves."""
    if data is None:
        return ()
    if isinstance(data, str | os.PathLike):
        if isinstance(data, str) and "\n" in data:
            raise WorkingsError(_("A string names a file. Give texts in a list: train([text])."))
        return (os.fspath(data),)
    if not isinstance(data, Iterable):
        raise WorkingsError(_("The data must be sentence pairs, texts or the names of files."))
    if isinstance(data, list | tuple) and data:
        strings = all(isinstance(item, str | os.PathLike) for item in data)
        # Strings are texts, unless one of them is a file or looks like a file's name.
        if strings and len(data) <= 100 and any(map(_names_a_file, data)):
            return tuple(map(os.fspath, data))
    return None


def _names_a_file(item: FilePath) -> bool:
    if not isinstance(item, str):
        return True
    endings = (".txt", ".tsv", ".csv", ".jsonl", ".gz")
    return os.path.isfile(item) or (item.endswith(endings) and " " not in item)  # noqa: PTH113
