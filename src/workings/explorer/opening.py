"""What a model reads until the reader types something."""

from workings.models.network import Network, Source

_TEXTS = {
    "decoder": ("A very smart student who is", "今天的天气很"),
    "encoder": ("The capital of France is [MASK].", "法国的首都是巴[MASK]。"),
    "encoder-decoder": ("three hundred and five", "三百零五"),
}
_WITH_A_TASK = "translate English to German: The house is wonderful."  # for T5
_SHORTEST = "a"


def opening_text(source: Source) -> str | None:
    """The first text that the model knows all of and has room for. A worksheet brings its own."""
    if not isinstance(source, Network):
        return None
    config, tokenizer = source.config, source.tokenizer
    texts: tuple[str, ...] = _TEXTS[config.architecture]
    if config.architecture == "encoder-decoder" and config.position == "relative":
        texts = (_WITH_A_TASK, *texts)
    fitting = [text for text in texts if len(tokenizer.encode(text)) <= config.context]
    known = [text for text in fitting if not tokenizer.unknown_parts(text)]
    return [*known, *fitting, _SHORTEST][0]
