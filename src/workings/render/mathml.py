"""LaTeX as MathML, which browsers typeset with no script, web font or network."""

import html
import re
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring

# latex2mathml spells these out letter by letter, or spaces them like a plus sign.
_UPRIGHT_WORD = re.compile(r"\\(?:mathrm|operatorname)\{((?:[^{}\\]|\\ )*)\}|\\(max)(?![a-zA-Z])")
_ENTITY = re.compile(r"&#x[0-9A-Fa-f]+;")
_BEFORE_A_SIGN = set("([,=+−×·")


@lru_cache(maxsize=4096)
def mathml(latex: str, display: bool = False) -> str:
    """A `<math>` element, safe to put in a page. `display` sets it on a line of its own."""
    from latex2mathml.converter import convert_to_element

    words = _UPRIGHT_WORD.sub(
        lambda word: r"\text{" + (word[1] or word[2] or "").replace("\\ ", " ") + "}", latex
    )
    root = convert_to_element(words.strip() or "{}", display="block" if display else "inline")
    for element in root.iter():
        if element.text:
            element.text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), element.text)
    for element in root.iter():
        _refine(element)
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _refine(parent: Element) -> None:
    """Space and slant the children of `parent` as TeX would."""
    for before, element in zip([None, *parent], parent, strict=False):
        # A browser counts <mtext> as space, and would not space the sign between two words.
        if element.tag == "mtext" or element.text in ("⊤", "∇", "Δ"):
            element.tag = "mi"
            element.set("mathvariant", "normal")
        elif element.text == "−" and before is not None and before.text in _BEFORE_A_SIGN:
            element.set("form", "prefix")
        elif element.text in ("sin", "cos", "ln") and element.tag == "mi":
            element.tag = "mo"
            element.attrib.update(lspace="0", rspace="0.1em")
        elif element.text == "/":
            element.attrib.update(lspace="0", rspace="0")
