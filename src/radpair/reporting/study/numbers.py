"""How the report writes a test's numbers."""

import math
from collections.abc import Sequence

from radpair.reporting.tables import UNDEFINED


def number(value: float, places: int = 4, sign: str = "-") -> str:
    return UNDEFINED if math.isnan(value) else f"{value:{sign}z.{places}f}"


def interval(low: float, high: float, places: int = 4) -> str:
    return "" if math.isnan(low) else f"({number(low, places)} to {number(high, places)})"


def p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def format_magnitude(difference: float) -> str:
    return number(abs(difference), 3) if abs(difference) >= 0.001 else "under 0.001"


def format_upper_bound(bound: float) -> str:
    """Rounded up, so that it claims no more than the interval does."""
    return number(math.ceil(round(1000 * bound, 6)) / 1000, 3)


def listed(names: Sequence[str], most: int = 10) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
