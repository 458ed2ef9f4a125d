#!/usr/bin/env python3
"""Checks the tests of the default study on synthetic predictions whose true AUROCs are known.

A study has the laptop recipe's scenarios and seeds, 560 test patients and four labels. All scenarios are
equally good, and each pretraining's true AUROC varies around that. The scores go through the report's code.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from radpair.metrics.auc import draw_counts
from radpair.metrics.inference import ALPHA, holm
from radpair.studies.pretext.analysis.effects import compute_effects
from radpair.studies.pretext.analysis.measure import Seeds
from radpair.studies.pretext.analysis.scores import Cases, Scores, score_run
from radpair.studies.pretext.recipe import read_recipe

RECIPE = read_recipe("laptop")
PATIENT_COUNT, PREVALENCES, RESAMPLE_COUNT = 560, (0.37, 0.2, 0.12, 0.1), 200
TRUE_AUROC, NOISE, EFFECT = 0.75, 0.02, 0.06
VARIANCE_FRACTIONS = 0.8, 0.05, 0.15  # of a case's score: common to all runs, to a scenario's, and a run's
REFERENCE = "general"

# Two more sets of runs, as (effect, noise). A condition puts one of them in a scenario's position.
SUBSTITUTES = {"noisy": (0, 3 * NOISE), "better": (EFFECT, NOISE)}
CONDITIONS = {
    "equal noise": {},
    "mlm has 3 times the noise": {"mlm": "noisy"},
    "general has 3 times the noise": {REFERENCE: "noisy"},
    f"mlm is better by {EFFECT}": {"mlm": "better"},
}


def simulate_runs(rng):
    """The cases, each run's scores, and the rows of each scenario's or substitute's runs."""
    truth = rng.random((len(PREVALENCES), PATIENT_COUNT)) < np.array(PREVALENCES)[:, None]
    cases = Cases(
        list(map(str, PREVALENCES)),
        np.arange(truth.size).reshape(truth.shape),
        truth,
        np.arange(PATIENT_COUNT),
        draw_counts(PATIENT_COUNT, RESAMPLE_COUNT, rng),
    )
    common, runs, rows = rng.standard_normal(truth.shape), [], {}
    for name, (effect, noise) in (dict.fromkeys(RECIPE["scenarios"], (0, NOISE)) | SUBSTITUTES).items():
        by_scenario, rows[name] = rng.standard_normal(truth.shape), {}
        for pretrain_seed in range(RECIPE["pretrain.seeds"]):
            # Normal scores of unit variance have an AUROC of ndtr(gap / sqrt(2)).
            gap = 2**0.5 * ndtri(min(rng.normal(TRUE_AUROC + effect, noise), 0.999))
            for seed in range(RECIPE["seeds"]):
                parts = common, by_scenario, rng.standard_normal(truth.shape)
                rows[name][Seeds(pretrain_seed, seed)] = len(runs)
                runs.append(
                    score_run(cases, gap * truth + np.tensordot(np.sqrt(VARIANCE_FRACTIONS), parts, 1))
                )
    return cases, runs, rows


def run_study(conditions, study_index):
    cases, runs, rows = simulate_runs(np.random.default_rng([2, study_index]))
    outcomes = []
    for condition in conditions:
        sources = {name: name for name in RECIPE["scenarios"]} | CONDITIONS[condition]
        measure = Scores(cases, {name: rows[source] for name, source in sources.items()}, runs).measure()
        tests = pd.DataFrame(
            {name: measure.difference(name, REFERENCE) for name in sources if name != REFERENCE},
            ["mean", "low", "high", "p"],
        ).T
        true_differences = pd.Series({name: EFFECT * (sources[name] == "better") for name in tests.index})
        is_found, is_null = holm(tests["p"]) < ALPHA, true_differences == 0
        is_covered = true_differences.between(tests["low"], tests["high"])
        effect_p_values = holm([effect.p for effect in compute_effects(measure).values()])
        mean = measure.contrast({REFERENCE: 1})
        outcomes.append(
            {
                "condition": condition,
                "false difference": is_found[is_null].any(),
                "false objective effect": effect_p_values.min() < ALPHA if is_null.all() else np.nan,
                "covers a difference": is_covered.mean(),
                "covers mlm's": is_covered["mlm"],
                "covers general's mean": mean.low <= TRUE_AUROC <= mean.high,
                "finds the effect": np.nan if is_null.all() else is_found[~is_null].all(),
            }
        )
    return outcomes


def measure_rates(study_count, conditions=tuple(CONDITIONS), map_function=map):
    """Percentages of `study_count` studies, by condition."""
    studies = map_function(partial(run_study, conditions), range(study_count))
    table = pd.DataFrame([outcome for study in studies for outcome in study]).set_index("condition")
    table = table.astype(float)
    # The tables have a third family, of the other input. The previous study stands for it.
    other_variant = table.groupby("condition")["false difference"].shift().to_numpy()
    false_findings = table[["false difference", "false objective effect"]].assign(other=other_variant)
    table.insert(2, "any of three families", false_findings.max(axis=1))
    return 100 * table.groupby("condition", sort=False).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    with ProcessPoolExecutor() as pool:
        print(measure_rates(parser.parse_args().studies, map_function=pool.map).round(1).to_string())


if __name__ == "__main__":
    main()
