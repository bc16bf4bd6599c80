"""How a key is painted. Its colour is the variable of the same name in styles/theme.css."""

from tracekit.schema.vocabulary import CopyCause, IdleCause, Term

# Time in which no useful work is done borrows a term's hue, and is told from it by hatching.
_HATCHED = {*IdleCause.labels(), *CopyCause.labels(), "left_out"} - {*Term.labels()}


def is_hatched(key: str) -> bool:
    return key in _HATCHED
