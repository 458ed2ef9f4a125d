"""Opens WordNet with NLTK's reader: NLTK's own copy, the system's, or a folder."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import nltk.data
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from radpair.core.errors import RadpairError

SYSTEM_FOLDER = Path("/usr/share/wordnet")

_LEXICOGRAPHER_FILES = 45


class WordNet(WordNetCorpusReader):  # type: ignore[misc]
    """Does without two files that Debian's copy lacks. Neither has a part in finding synonyms."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{n} unnamed 0\n" for n in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """It would read index.sense, to serve other languages."""


def open_wordnet(folder: str | None) -> WordNet:
    root = _allowed(Path(folder).expanduser()) if folder else _installed()
    with warnings.catch_warnings(action="ignore"):  # that there are no other languages
        return WordNet(root, omw_reader=None)


def _installed() -> Any:
    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        with suppress(LookupError):
            return nltk.data.find(name)
    if not SYSTEM_FOLDER.is_dir():
        raise RadpairError(
            "WordNet is not installed.\nRun python -m nltk.downloader wordnet, "
            "or apt install wordnet-base, or use --set meteor.wordnet=FOLDER."
        )
    return _allowed(SYSTEM_FOLDER)


def _allowed(folder: Path) -> str:
    """NLTK reads only from the folders on its path."""
    if not (folder / "data.noun").is_file():
        raise RadpairError(f"{folder} has no data.noun.\nPoint meteor.wordnet at WordNet's dict folder.")
    if (root := str(folder.resolve())) not in nltk.data.path:
        nltk.data.path.append(root)
    return root
