"""The exceptions that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class RadpairError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class Fatal(RadpairError):
    """No fault of one run, and it would strike the next too, so all of them stop."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice."""
    nearest = get_close_matches(word, list(choices), n=1, cutoff=0)
    return f'Did you mean "{nearest[0]}"?' if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
