"""One number for every run, in the sample and in each resample of its patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radpair.metrics.inference import Inference, holm
from radpair.metrics.multi_bootstrap import Estimate, estimate_mean
from radpair.metrics.pooled_variance import MIN_POOLED_SCENARIOS, PooledVariance, pool_variance
from radpair.studies.pretext.names import DEFAULT
from radpair.studies.pretext.scenarios import CONTROLS, UNSEEDED


class Seeds(NamedTuple):
    pretraining: int
    fine_tuning: int


Places = Mapping[str, Mapping[Seeds, int]]  # the row of each of a scenario's runs


@dataclass(frozen=True)
class Measure:
    places: Places
    values: NDArray[np.float64]  # runs x (1 + resamples)
    patient_freedom: float
    value_range: tuple[float, float] = (0, 1)

    def observed(self, scenario: str) -> NDArray[np.float64]:
        return self.values[list(self.places[scenario].values()), 0]

    def difference(self, a: str, b: str) -> Inference:
        return self.contrast({a: 1, b: -1})

    def contrast(self, weights: Mapping[str, float]) -> Inference:
        """The test of `estimate_contrast`, with its interval clipped to the values that are possible."""
        inference = self.estimate_contrast(weights).compute_inference()
        extremes = np.sort(np.outer(list(weights.values()), self.value_range), axis=1).sum(axis=0)
        return inference.clip_interval(*extremes)

    def estimate_contrast(self, weights: Mapping[str, float]) -> Estimate:
        """A weighted sum of scenarios, paired by seeds and patients, over the seeds that all of them have."""
        units = repeats(self.places, list(weights))
        values = [np.mean([self._sum(weights, seeds) for seeds in unit], axis=0) for unit in units]
        if set(weights) <= set(UNSEEDED):  # any second run would be the same
            values *= 2
        by_repeat = np.reshape(values, (len(values), self.values.shape[1]))
        return estimate_mean(by_repeat, self.patient_freedom, self._pool_variance(weights, units))

    def _pool_variance(
        self, weights: Mapping[str, float], units: Sequence[Sequence[Seeds]]
    ) -> PooledVariance | None:
        """Of a difference between pretrainings, over the scenarios that have all the seeds in `units`."""
        if len(units) < 2 or sum(weights.values()) != 0 or not has_several_pretrainings(self.places):
            return None
        required_seeds = {seeds for unit in units for seeds in unit}
        scenarios = {
            name: rows
            for name, rows in self.places.items()
            if name not in (*CONTROLS, *UNSEEDED) and required_seeds <= rows.keys()
        }
        if len(scenarios) < MIN_POOLED_SCENARIOS or not weights.keys() <= scenarios.keys():
            return None
        scores = [
            [self.values[[rows[seeds] for seeds in unit], 0].mean() for unit in units]
            for rows in scenarios.values()
        ]
        return pool_variance(np.array(scores), np.array([weights.get(name, 0) for name in scenarios]))

    def _sum(self, weights: Mapping[str, float], seeds: Seeds) -> NDArray[np.float64]:
        rows = [self.places[name][Seeds(0, 0) if name in UNSEEDED else seeds] for name in weights]
        return np.sum(np.array(list(weights.values()))[:, None] * self.values[rows], axis=0)


Measures = Mapping[tuple[str | int, ...], Measure]  # by what each measures


def places_by_variant(
    runs: pd.DataFrame, served_by: Mapping[str, Mapping[str, str]], everywhere: str = ""
) -> dict[str, Places]:
    """Of the variants with a finished run. Of the controls, only `everywhere` is in all of them."""
    own: dict[tuple[str, str], dict[Seeds, int]] = {}
    for row, run in enumerate(runs.to_dict("records")):
        own.setdefault((run["scenario"], run["variant"]), {})[Seeds(run["pretrain_seed"], run["seed"])] = row
    variants: dict[str, Places] = {DEFAULT: {name: rows for (name, of), rows in own.items() if of == DEFAULT}}
    for variant in served_by.keys() - {DEFAULT}:
        keys = [*served_by[variant].items(), (everywhere, DEFAULT)]
        variants[variant] = {key[0]: own[key] for key in keys if key in own}
    return {variant: variants[variant] for variant in served_by if variants[variant]}


def has_several_pretrainings(places: Places) -> bool:
    return len({seeds.pretraining for runs in places.values() for seeds in runs}) > 1


def repeats(places: Places, scenarios: Sequence[str]) -> list[list[Seeds]]:
    """The independent repeats that the scenarios share: pretrainings, or else the fine-tunings of one.

    The whole study decides which, so that all its intervals mean the same.
    """
    seeded = [name for name in scenarios if name not in UNSEEDED] or scenarios
    shared = sorted(set.intersection(*(set(places[name]) for name in seeded)))
    if not has_several_pretrainings(places):
        return [[seeds] for seeds in shared]
    return [list(own) for _, own in groupby(shared, lambda seeds: seeds.pretraining)]


def withhold_unless_repeated(inference: Inference, places: Places) -> Inference:
    """For a claim about an objective. One pretraining cannot separate that from initialization noise."""
    return inference if has_several_pretrainings(places) else Inference(inference.mean)


def table_of_tests(
    rows: Sequence[Sequence[object]], family: Sequence[str], about: Sequence[str], value: str = "difference"
) -> pd.DataFrame:
    """Each row is its family, what it is about, and an inference. Holm's correction is within a family."""
    numbers = [value, "ci_low", "ci_high", "p"]
    table = pd.DataFrame(rows, columns=[*family, *about, *numbers]).astype(dict.fromkeys(numbers, float))
    return table.assign(p_holm=table.groupby(list(family))["p"].transform(holm))
