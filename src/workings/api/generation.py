"""The methods of `Transformer` that write text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

from workings.messages import _

if TYPE_CHECKING:
    from workings.api.choices import Choices
    from workings.api.writer import Settings, Writer
    from workings.models.network import Source


class Decoding(TypedDict, total=False):
    """The options that every method here takes. With none of them, decoding is greedy."""

    max_tokens: int | None
    beam: int
    length_penalty: float
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    engine: Literal["auto", "numpy", "torch"]


def settings_from(options: Decoding, batch_size: int | None = None) -> Settings:
    from workings.api.writer import Settings
    from workings.decoding.strategy import Strategy

    if unknown := sorted(options.keys() - Decoding.__annotations__):
        known = ", ".join(Decoding.__annotations__)
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}; the options are {known}")
    strategy = Strategy(
        beam=options.get("beam", 1),
        length_penalty=options.get("length_penalty", 1.0),
        temperature=options.get("temperature"),
        top_k=options.get("top_k"),
        top_p=options.get("top_p"),
        seed=options.get("seed"),
    )
    return Settings(strategy, options.get("max_tokens"), options.get("engine", "auto"), batch_size)


class Generating:
    _source: Source

    def generate(
        self,
        text: str,
        *,
        chat: bool = False,
        system: str | None = None,
        **options: Unpack[Decoding],
    ) -> str:
        """The continuation of `text`, without `text` itself.

        `chat` applies an instruct model's chat template, and `system` sets its system message.
        The options are `max_tokens`; `beam` and `length_penalty`; `temperature`, `top_k`, `top_p`
        and `seed`, any of which turns sampling on; and `engine`.
        """
        return "".join(self.stream(text, chat=chat, system=system, **options))

    def stream(
        self,
        text: str,
        *,
        chat: bool = False,
        system: str | None = None,
        **options: Unpack[Decoding],
    ) -> Iterator[str]:
        """Like `generate`, in pieces as they are written. A piece never ends inside a character."""
        writer = self._writer(text, options)
        prompt = writer.prompt(text, chat, system)  # here, so that bad input is refused at once

        def pieces() -> Iterator[str]:
            written: list[int] = []
            yield from writer.stream(prompt, written)
            writer.report_limit(prompt, written)

        return pieces()

    def choices(
        self,
        text: str,
        *,
        chat: bool = False,
        system: str | None = None,
        **options: Unpack[Decoding],
    ) -> Choices:
        """Like `generate`, keeping each step. Print the result; its `text` is what was written."""
        from workings.api.choices import Choices

        writer = self._writer(text, options)
        return Choices(writer, writer.prompt(text, chat, system), self._source.name)

    @overload
    def translate(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        prefix: str | None = None,
        batch_size: int | None = None,
        **options: Unpack[Decoding],
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        prefix: str | None = None,
        batch_size: int | None = None,
        **options: Unpack[Decoding],
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        prefix: str | None = None,
        batch_size: int | None = None,
        **options: Unpack[Decoding],
    ) -> str | list[str]:
        """A string's translation, line by line, or a list with the translation of each string.

        `prefix` goes before every line, as T5's "translate English to French:" must. The options
        are those of `generate`. A line that is too long is refused before anything is translated.
        """
        from workings.api.translator import Translator, sample_of, split_lines
        from workings.decoding.strategy import refuse

        settings = settings_from(options, batch_size)
        if isinstance(text, str):
            lines = split_lines(text)
        else:
            lines = list(text) if isinstance(text, Iterable) else [text]
        if not all(isinstance(line, str) for line in lines):
            refuse("text", text, _("a string, or a list of strings"))

        translator = Translator(self._source.network(sample_of(lines)), settings, prefix)
        translator.check_lengths(lines)
        translations = [
            each for window in translator.translate(lines, len(lines)) for each in window
        ]
        return "\n".join(translations) if isinstance(text, str) else translations

    def _writer(self, text: str, options: Decoding) -> Writer:
        from workings.api.writer import Writer

        settings = settings_from(options)
        return Writer(self._source.network(text), settings)
