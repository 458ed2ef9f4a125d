"""An interval and a p-value that allow for chance in both the seeds and the test patients.

This is the Multi-Bootstrap (Sellam et al., 2022) with two corrections. Drawing seeds with replacement
understates their variance by a factor of (S - 1) / S, and drawing both seeds and patients counts their
interaction three times. The variance from drawing seeds has a closed form, so only patients are drawn.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from radpair.metrics.inference import ALPHA, Inference, from_t
from radpair.metrics.pooled_variance import PooledVariance


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, with the two components of its variance. They are NaN below two seeds."""

    mean: float
    seed_count: int
    seed_variance: float = np.nan  # of one seed's score
    seed_freedom: float = np.nan
    patient_variance: float = np.nan
    patient_freedom: float = np.nan

    def compute_inference(self) -> Inference:
        if self.seed_count < 2:
            return Inference(self.mean)
        by_seed, by_patient = self.seed_variance / self.seed_count, self.patient_variance
        # A few seeds often agree by luck. Satterthwaite's formula would take that for certainty, so it gets
        # the upper confidence limit of their variance.
        upper_limit = by_seed * self.seed_freedom / special.chdtri(self.seed_freedom, 1 - ALPHA)
        fraction = upper_limit / (upper_limit + by_patient) if by_patient else 1.0
        freedom = 1 / (fraction**2 / self.seed_freedom + (1 - fraction) ** 2 / self.patient_freedom)
        return from_t(self.mean, np.sqrt(by_seed + by_patient), freedom)

    def count_seeds_to_halve(self, max_seed_count: int) -> int | None:
        """The fewest seeds that would halve the interval's width. None if `max_seed_count` would not."""
        target_margin = (self.compute_inference().high - self.mean) / 2
        for seed_count in range(self.seed_count + 1, max_seed_count + 1) if target_margin > 0 else ():
            seed_freedom = self.seed_freedom * (seed_count - 1) / (self.seed_count - 1)
            projected = replace(self, seed_count=seed_count, seed_freedom=seed_freedom)
            if projected.compute_inference().high - self.mean <= target_margin:
                return seed_count
        return None


def estimate_mean(
    values: NDArray[np.float64], patient_freedom: float, pooled: PooledVariance | None = None
) -> Estimate:
    """`values` has a row per independent seed: its score, and then its score in each resample of patients.

    `pooled` gives the seeds' variance its degrees of freedom and a lower bound. The rows' own variance counts
    where it is larger, since a few seeds do not reliably reveal a scenario that varies more than the others.
    """
    observed, seed_count = values[:, 0], len(values)
    if seed_count < 2:
        return Estimate(float(observed[0]) if seed_count else np.nan, seed_count)
    # The spread between seeds already holds the interaction, so patients add only what all seeds share.
    resampled = values[:, 1:] - values[:, 1:].mean(axis=1, keepdims=True)
    interaction = resampled.var(axis=0, ddof=1).mean() / seed_count
    shared = max(np.mean(resampled.mean(axis=0) ** 2) - interaction, 0) * (1 + 1 / patient_freedom)
    min_variance, seed_freedom = pooled or (0.0, seed_count - 1)
    seed_variance = max(observed.var(ddof=1), min_variance)
    return Estimate(observed.mean(), seed_count, seed_variance, seed_freedom, shared, patient_freedom)


def freedom_of_average(rarer_class: ArrayLike, weights: ArrayLike) -> float:
    """The degrees of freedom of an average over labels, from each label's patients in its rarer class."""
    sizes = np.asarray(rarer_class, dtype=float)
    variances = np.asarray(weights, dtype=float) ** 2 / sizes
    return float(variances.sum() ** 2 / np.sum(variances**2 / np.maximum(sizes - 1, 1)))
