"""The one test by which the rules decide that something explains a stretch of time."""


def is_most(part: float, whole: float) -> bool:
    return part > whole / 2
