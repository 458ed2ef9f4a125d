"""METEOR of each caption, by NLTK."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace

import numpy as np
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score
from numpy.typing import NDArray

from radpair.metrics.captions.cleaning import both_empty, clean
from radpair.metrics.captions.wordnet import WordNet


def meteor(systems: Sequence[Sequence[str]], true: Sequence[str], wordnet: WordNet) -> NDArray[np.float64]:
    """Systems x images."""
    # NLTK would stem a word and look it up anew each time that it occurs.
    remembering = {
        "stemmer": SimpleNamespace(stem=cache(PorterStemmer().stem)),
        "wordnet": SimpleNamespace(synsets=cache(wordnet.synsets)),
    }
    truths = [clean(caption).split() for caption in true]
    scores = [
        [
            single_meteor_score(truth, clean(guess).split(), **remembering)
            for guess, truth in zip(predicted, truths, strict=True)
        ]
        for predicted in systems
    ]
    return np.where([both_empty(predicted, true) for predicted in systems], 1.0, scores)
