"""Keeps a model of radpair's first release, which stores every caption, from copying one patient's."""

from collections.abc import Sequence

import pandas as pd

from radpair.studies.captions.attestation import group_unidentified_rows
from radpair.studies.captions.generator.lexicon import Lexicon
from radpair.studies.captions.generator.phrases import Phrases


class CopyFilter:
    def __init__(self, lexicon: Lexicon, captions: Sequence[str]) -> None:
        """Such a model stores no patient ids. Its lexicon has only the words of several patients, and for a
        trigram the captions are grouped into patients as unidentified rows are."""
        rows = pd.DataFrame({"id": map(str, range(len(captions))), "text": captions})
        phrases = Phrases(list(map(lexicon.encode, captions)), group_unidentified_rows(rows).tolist())
        is_attested = phrases.split_by_caption(phrases.find_attested(3))
        self._private = {text for text, flags in zip(captions, is_attested, strict=True) if not flags.all()}

    def replace_private(self, chosen: str, generated: str, bag: str) -> str:
        """`generated` is empty if the search ended no sentence."""
        return (generated or bag) if chosen in self._private else chosen
