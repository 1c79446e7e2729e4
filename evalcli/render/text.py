"""Keeping labels, column names and paths harmless and legible, whatever they hold."""

import unicodedata

# Controls, bidirectional overrides, undecodable bytes and line breaks.
_UNSEEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with these
_NOT_XML = "\ufffe\uffff"
_IN_ASCII = dict(zip("−–—×·²‘’", "---x|2''", strict=True))
_IN_ASCII |= {"…": "...", "≥": ">=", "≤": "<=", "±": "+/-", "→": "->"}


def visible(text: str) -> str:
    """The text, with characters that would act on a terminal or a parser spelt as escapes."""
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _is_unseen(char) else char for char in text)


def encodable(text: str, encoding: str) -> str:
    """The text, with stand-ins for the characters that the encoding lacks."""
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return "".join(
            char if char.encode(encoding, "ignore") else _IN_ASCII.get(char, ascii(char)[1:-1])
            for char in text
        )
    return text


def _is_unseen(char: str) -> bool:
    unseen = unicodedata.category(char) in _UNSEEN_CATEGORIES
    return (unseen and char not in _JOINERS) or char in _NOT_XML
