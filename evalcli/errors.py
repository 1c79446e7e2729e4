"""The one error that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the remedy."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """A few of the items, for a message."""
    texts = [text if len(text) <= 40 else text[:39] + "…" for text in map(str, items)]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean …?' when a known name is close to the word, else nothing."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""
