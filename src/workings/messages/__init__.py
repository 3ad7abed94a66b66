"""Errors, notices and the message catalogues."""

from workings.messages.catalogue import (
    LANGUAGES,
    N_,
    _,
    current_language,
    locale_language,
    ngettext,
    using_language,
)
from workings.messages.errors import WorkingsError, nearest, notify, require_torch

__all__ = [
    "LANGUAGES",
    "N_",
    "WorkingsError",
    "_",
    "current_language",
    "locale_language",
    "nearest",
    "ngettext",
    "notify",
    "require_torch",
    "using_language",
]
