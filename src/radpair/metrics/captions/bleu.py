"""BLEU-1 of each caption, by NLTK."""

from collections.abc import Sequence

import numpy as np
from nltk.translate.bleu_score import sentence_bleu
from numpy.typing import NDArray

from radpair.metrics.captions.cleaning import both_empty, clean


def bleu1(predicted: Sequence[str], true: Sequence[str]) -> NDArray[np.float64]:
    scores = [
        sentence_bleu([clean(truth).split()], clean(guess).split(), weights=(1,))
        for guess, truth in zip(predicted, true, strict=True)
    ]
    return np.where(both_empty(predicted, true), 1.0, scores)
