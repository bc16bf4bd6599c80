"""Rates and ratios that may be unknown. Times are nanoseconds."""

# The share that "most" means, wherever a rule goes by the majority.
MOST = 0.5


def is_most(part: float, whole: float) -> bool:
    return part > MOST * whole


def ratio(part: float | None, whole: float | None) -> float | None:
    """None where either is unknown, or the whole is zero."""
    return float(part / whole) if part is not None and whole else None


def per_second(count: float, nanoseconds: float) -> float:
    return count * 1e9 / nanoseconds


def cost_per_million(hourly_cost: float | None, goodput: float | None) -> float | None:
    return hourly_cost * 1e6 / (3600 * goodput) if hourly_cost is not None and goodput else None
