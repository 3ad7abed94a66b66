"""Numbers as they are printed."""

import math

import numpy as np

from workings.trace.trace import round_half_up

DECIMALS = 4
_HUGE = 1e9  # from here on, scientific notation


def fixed(value: float, decimals: int) -> str:
    """With exactly `decimals` places, and never as -0."""
    if not math.isfinite(value):
        return "?" if math.isnan(value) else str(value)
    if abs(value) >= _HUGE:
        return f"{value:.{decimals}e}"
    return f"{float(round_half_up(np.float64(value), decimals)):.{decimals}f}"


def places_needed(values: np.ndarray, decimals: int) -> int:
    """The fewest places, up to `decimals`, that show all of `values` exactly."""
    finite = np.asarray(values, np.float64)[np.isfinite(values)]
    for places in range(decimals if (np.abs(finite) < _HUGE).all() else 0):
        if (np.abs(finite - finite.round(places)) <= 1e-13 * np.abs(finite)).all():
            return places
    return decimals


def vanishes(value: float, decimals: int) -> bool:
    """Whether a number that is not 0 would be printed as 0."""
    return 1e-300 < abs(value) < 0.5 * 10.0 ** -max(decimals, 3)


def number_text(value: float, decimals: int = DECIMALS) -> str:
    """One number: 2 if it is exactly 2, 2.0000 if only nearly, and 3.20e-07 rather than 0."""
    if vanishes(value, decimals):
        return f"{value:.2e}"
    return fixed(value, places_needed(np.array(value), decimals))


def matrix_text(values: np.ndarray, decimals: int = DECIMALS) -> list[list[str]]:
    """A matrix in one style, so that its decimal points line up."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    if vanishes(largest, decimals):
        return [[number_text(value, decimals) for value in row] for row in values.tolist()]
    places = places_needed(values, decimals)
    return [[fixed(value, places) for value in row] for row in values.tolist()]
