"""Small turns of phrase that every command's document uses."""


def capitalized(text: str) -> str:
    """The text with a capital first letter. `str.capitalize` would also lower the rest, such as "GPU"."""
    return text[:1].upper() + text[1:]
