"""Tokens to text, piece by piece."""

from collections.abc import Callable, Iterable, Iterator, Sequence

_INCOMPLETE = "\ufffd"  # what a tokenizer makes of the first bytes of a character
_CONTEXT = 8  # tokens


def text_pieces(
    decode: Callable[[Sequence[int]], str], tokens: Iterable[int], after: Sequence[int] = ()
) -> Iterator[str]:
    """The text that `tokens` add to the tokens in `after`, never ending inside a character.

    A token is decoded behind the few before it, since a tokenizer drops the space of the token
    that comes first. Decoding only those few keeps the cost of a token constant.
    """
    window = _tail(decode, list(after))
    shown = len(decode(window))
    for token in tokens:
        window.append(token)
        text = decode(window)
        if len(text) > shown and not text.endswith(_INCOMPLETE):
            yield text[shown:]
            window = _tail(decode, window)
            shown = len(decode(window))
    if rest := decode(window)[shown:]:
        yield rest


def _tail(decode: Callable[[Sequence[int]], str], ids: list[int]) -> list[int]:
    """The last few tokens, from the start of a character, and not only invisible ones."""
    for start in range(len(ids) - _CONTEXT, 0, -1):
        text = decode(ids[start:])
        if text and not text.startswith(_INCOMPLETE):
            return ids[start:]
    return ids
