"""Pools the training images into groups of several patients, so that a model stores no caption's words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from radpair.labelling.examples import label_matrix
from radpair.studies.captions.attestation import MIN_PATIENTS
from radpair.studies.captions.expectation import WordMemory

_POWER_ITERATIONS = 8


def pool_memory(memory: WordMemory, patients: Sequence[str]) -> WordMemory:
    """Replace each group of similar images with one row for each of its patients.

    The rows of a group have its mean vector and mean length, and row i has the labels of more than i of its
    patients. They vote as the group's average would, and depend only on its label counts.
    """
    codes = pd.factorize(np.array(patients))[0]
    image_labels = np.split(memory.labels.numpy(), memory.starts.numpy()[1:-1])
    vectors, lengths, label_sets = [], [], []
    for rows in _split_into_groups(memory.vectors.float(), codes, np.arange(len(codes))):
        by_patient = defaultdict[int, set[int]](set)
        for row in rows:
            by_patient[codes[row]].update(image_labels[row].tolist())
        counts = Counter(label for labels in by_patient.values() for label in labels)
        label_sets += [[label for label, n in counts.items() if n > i] for i in range(len(by_patient))]
        vectors += [memory.vectors[rows].float().mean(0).half()] * len(by_patient)
        lengths += [memory.lengths[rows].mean()] * len(by_patient)
    matrix = label_matrix(label_sets, range(int(memory.labels.max()) + 1))
    return replace(
        memory,
        vectors=torch.stack(vectors),
        starts=torch.from_numpy(matrix.indptr),
        labels=torch.from_numpy(matrix.indices),
        lengths=torch.stack(lengths),
    )


def _split_into_groups(
    vectors: Tensor, patients: NDArray[np.intp], rows: NDArray[np.intp]
) -> Iterator[NDArray[np.intp]]:
    """Bisect `rows` along their principal component, while each half has `MIN_PATIENTS` patients."""
    centered = vectors[rows] - vectors[rows].mean(0)
    direction = centered[centered.norm(dim=1).argmax()]
    for _ in range(_POWER_ITERATIONS):
        direction = torch.nn.functional.normalize(centered @ direction @ centered, dim=0)
    halves = np.array_split(rows[(centered @ direction).argsort(stable=True).numpy()], 2)
    if all(len(set(patients[half])) >= MIN_PATIENTS for half in halves):
        for half in halves:
            yield from _split_into_groups(vectors, patients, half)
    else:
        yield rows
