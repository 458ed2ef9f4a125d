"""The part of a report that the study reads: the impression, the findings, and what follows them."""

import re
from difflib import get_close_matches
from functools import lru_cache

VERSION = 1  # raise it whenever a report's text would change

_FINAL_REPORT = re.compile(r"^[ \t]*FINAL REPORT\b(?!.*ADDEND)", re.MULTILINE)
_ADDENDUM = re.compile(r"^[ \t]*(?:FINAL (?:REPORT )?)?ADDENDUM\b", re.MULTILINE)
_RULE = re.compile(r"_{10,}")
# In capitals at a line's start or after a sentence, or with one capital at a line's start.
_HEADER = re.compile(
    r"\n[ \t]*([A-Z][A-Z ()/&,-]{2,60}|[A-Z][a-z]+(?:(?: and |/)[A-Za-z]+)?) ?:"
    r"|(?<=[ .])((?:FINDINGS(?: AND |/))?[A-Z]{7,15}) ?:"
)
# Misspellings count. The cutoff admits one wrong letter, and keeps COMPRESSION out.
_LIKENESS = 0.87
_PARTS = {"FINDINGS": "findings", "IMPRESSION": "impression", "CONCLUSION": "impression"}
_OTHER_PARTS = (
    "COMMENT",
    "COMPARISON",
    "EXAMINATION",
    "HISTORY",
    "INDICATION",
    "RECOMMENDATION",
    "TECHNIQUE",
)
_NEVER_MAIN = ("ADDENDUM", "CLINICAL", "NOTIFICATION", "PRELIMINARY", "PROVISIONAL", "WET")


def study_text(report: str) -> str:
    """On one line, or "" if the report has neither findings nor an impression."""
    # A wet read or an addendum above the final report can have these headers too.
    report = "\n" + _FINAL_REPORT.split(report, maxsplit=1)[-1]
    if report.lstrip().startswith(("WET READ", "FINAL ADDENDUM")):
        report = _RULE.split(report, maxsplit=1)[-1]
    headers = [(found, part) for found in _HEADER.finditer(report) if (part := _part(found[1] or found[2]))]
    first = next((found.end() for found, part in headers if part != "other"), len(report))
    end = addendum.start() if (addendum := _ADDENDUM.search(report, first)) else len(report)
    headers = [(found, part) for found, part in headers if first <= found.end() <= end]
    kinds = [part for _, part in headers]
    if "findings" in kinds and "impression" in kinds[kinds.index("findings") :]:
        headers = headers[kinds.index("findings") :]

    parts: dict[str, list[str]] = {"impression": [], "findings": [], "other": []}
    stops = [found.start() for found, _ in headers[1:]] + [end]
    for (found, part), stop in zip(headers, stops, strict=False):
        parts[part] += _words(report[found.start() if part == "other" else found.end() : stop])
    main = parts["impression"] + parts["findings"]
    return " ".join([*main, *parts["other"], *_words(report[end:])]) if main else ""


def _words(text: str) -> list[str]:
    return _RULE.sub(" ", text).split()


@lru_cache(maxsize=20_000)
def _part(header: str) -> str | None:
    """None for a heading inside a section, such as LUNGS."""
    words = re.findall("[A-Z]+", header.upper())
    known = [*_PARTS, *_OTHER_PARTS, *_NEVER_MAIN]
    names = [name for word in words for name in get_close_matches(word, known, 1, _LIKENESS)]
    # IMPRESSION/RECOMMENDATION is an impression, and CLINICAL IMPRESSION is not.
    if names and names[0] in _NEVER_MAIN:
        return "other"
    return next((_PARTS[name] for name in names if name in _PARTS), "other" if names else None)
