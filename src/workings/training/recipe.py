"""All that decides a run's weights. It is saved, so that `--resume` needs only the folder."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from workings.messages import WorkingsError, _, nearest
from workings.models.runs import stored_config
from workings.training.settings import BUDGETS, Settings
from workings.transformer.config import Config

MODEL_OPTIONS = tuple(each.name for each in fields(Config))
TRAINING_OPTIONS = tuple(each.name for each in fields(Settings))


@dataclass(frozen=True)
class DataFiles:
    paths: tuple[str, ...] = ()  # none: the built-in task
    validation: tuple[str, ...] = ()
    columns: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Recipe:
    config: Config = field(default_factory=Config)
    settings: Settings = field(default_factory=Settings)
    files: DataFiles | None = field(default_factory=DataFiles)  # None: sentences from Python
    start_from: str | None = None  # a trained model, in place of random weights

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        files = record["files"]
        if files is not None:
            paths = {name: tuple(map(str, files[name])) for name in ("paths", "validation")}
            files = DataFiles(**{**files, **paths})
        config, settings = stored_config(record["config"]), Settings(**record["settings"])
        return cls(config, settings, files, record["start_from"])

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """With some fields of the config or the settings changed."""
        for name in options.keys() - {*MODEL_OPTIONS, *TRAINING_OPTIONS}:
            raise unknown_option(name, [*MODEL_OPTIONS, *TRAINING_OPTIONS])
        model = {name: options[name] for name in MODEL_OPTIONS if name in options}
        training = {name: options[name] for name in TRAINING_OPTIONS if name in options}
        if any(training.get(name) is not None for name in BUDGETS):
            training = dict.fromkeys(BUDGETS) | training
        config, settings = replace(self.config, **model), replace(self.settings, **training)
        return replace(self, config=config, settings=settings)

    def check_same_as(self, saved: "Recipe", folder: object) -> None:
        """Refuse to resume with an option changed. A setting left to be worked out is no change."""
        settings = {
            name: value for name, value in asdict(self.settings).items() if value is not None
        }
        now = asdict(self.config) | settings | {"start_from": self.start_from}
        before = asdict(saved.config) | asdict(saved.settings) | {"start_from": saved.start_from}
        for name, value in now.items():
            if value != before[name]:
                raise WorkingsError(
                    _(
                        "The run in {folder} began with {option} {before}, not {now}, so it "
                        "cannot be resumed that way. Leave the option out. Or, to train its "
                        "weights further in a new run, use --start-from with another --out.",
                        folder=folder,
                        option=name,
                        before=_("unset") if before[name] is None else before[name],
                        now=_("unset") if value is None else value,
                    )
                )


def unknown_option(name: str, known: list[str]) -> WorkingsError:
    if close := nearest(name, known):
        return WorkingsError(
            _(
                "There is no option {option}. Did you mean: {nearest}?",
                option=name,
                nearest=", ".join(close),
            )
        )
    return WorkingsError(_("There is no option {option}.", option=name))
