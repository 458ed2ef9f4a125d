"""The controls, and what each hides from the classifier."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from radpair.models.examples import PairExamples
from radpair.studies.pretext.scenarios import IMAGE_ONLY, SHUFFLED_IMAGE, TEXT_ONLY


def as_seen_by(control: str, examples: PairExamples, rng: Generator) -> PairExamples:
    """In fine-tuning and in testing alike, so that a control meets nothing that it was not trained on."""
    if control == TEXT_ONLY:
        return replace(examples, store=None)
    if control == IMAGE_ONLY:
        return without_text(examples)
    if control == SHUFFLED_IMAGE:
        return _with_other_patients_images(examples, rng)
    return examples


def without_text(examples: PairExamples) -> PairExamples:
    ends = np.stack([np.zeros_like(examples.lengths), examples.lengths - 1], axis=1)
    return replace(
        examples,
        tokens=np.take_along_axis(examples.tokens, ends, axis=1),  # [CLS] and [SEP]
        lengths=np.full_like(examples.lengths, 2),
    )


def _with_other_patients_images(examples: PairExamples, rng: Generator) -> PairExamples:
    """With the patients in a ring, each image moves on by more places than any one patient fills."""
    _, patients, sizes = np.unique(examples.patients, return_inverse=True, return_counts=True)
    ring = np.argsort(rng.permutation(len(sizes))[patients], kind="stable")
    digests = examples.digests.copy()
    digests[ring] = examples.digests[np.roll(ring, sizes.max())]
    return replace(examples, digests=digests)
