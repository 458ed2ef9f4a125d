"""How much AUC varies across seeds and across labels, and how far it drops on external data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from radpair.core.seeds import stream
from radpair.metrics.inference import Inference
from radpair.metrics.spread import deviation_ratio
from radpair.studies.pretext.analysis.effects import DESIGN
from radpair.studies.pretext.analysis.measure import Measure, table_of_tests, withhold_unless_repeated
from radpair.studies.pretext.analysis.scores import Scores
from radpair.studies.pretext.names import INTERNAL
from radpair.studies.pretext.scenarios import SCENARIOS

ENOUGH_SEEDS = 5

_SINGLE = [name for name in DESIGN if len(SCENARIOS[name].tasks) == 1]
_COMPOSITE = [name for name in DESIGN if len(SCENARIOS[name].tasks) > 1]
_WITH_MLM = [name for name in DESIGN if "mlm" in SCENARIOS[name].tasks]
# In the second, both sides have MLM, so it cannot be MLM that steadies one of them.
_SEED_QUESTIONS = {
    ("composite", "single task"): (_COMPOSITE, _SINGLE),
    ("composite with mlm", "mlm alone"): ([name for name in _COMPOSITE if name in _WITH_MLM], ["mlm"]),
}


def seed_spread(averages: pd.DataFrame) -> pd.DataFrame:
    """Takes each run's average AUC. Compares the fine-tunings of each pretraining or, if there are too few of
    those and more pretrainings, the pretrainings."""
    rows = []
    varied_seed, fixed_seed = "seed", "pretrain_seed"
    if averages[varied_seed].nunique() < min(ENOUGH_SEEDS, averages[fixed_seed].nunique()):
        varied_seed, fixed_seed = fixed_seed, varied_seed
        averages = averages[averages[fixed_seed] == 0]  # fine-tunings of one pretraining are not independent
    for name, runs in averages.groupby("test_set", sort=False):
        answered = []
        for sides, scenarios in _SEED_QUESTIONS.items():
            asked = runs[runs["scenario"].isin([*scenarios[0], *scenarios[1]])]
            table = asked.pivot(index=["scenario", fixed_seed], columns=varied_seed, values="auc").dropna(
                axis=1
            )
            a, b = (table[table.index.isin(side, level="scenario")].to_numpy() for side in scenarios)
            if len(a) and len(b) and table.index.tolist() not in answered:
                answered.append(table.index.tolist())
                found = (
                    deviation_ratio(a, b, stream(0, "spread"))
                    if table.shape[1] >= ENOUGH_SEEDS
                    else Inference(np.nan)
                )
                rows.append((name, *sides, table.shape[1], *found))
    return table_of_tests(rows, ["test_set"], ["a", "b", "seeds"], "ratio")


def label_spread(test_sets: Mapping[str, Scores], positives: Mapping[str, int]) -> pd.DataFrame:
    """`positives` are those of the fine-tuning split, which is what a classifier learns from."""
    rows = []
    for name, scores in test_sets.items():
        if len(labels := scores.cases.defined) < 2:
            continue
        aucs, prevalence = scores.by_label(labels), pd.Series([positives[label] for label in labels])
        for scenario, runs in scores.places.items():
            own = aucs[list(runs.values()), :, 0]
            means = pd.Series(own.mean(axis=0))
            varies = min(means.nunique(), prevalence.nunique()) > 1 and len(labels) > 2
            correlation = means.rank().corr(prevalence.rank()) if varies else np.nan
            rows.append(
                (name, scenario, own.std(axis=1, ddof=1).mean(), means.min(), means.max(), correlation)
            )
    return pd.DataFrame(rows, columns=["test_set", "scenario", "std", "lowest", "highest", "spearman"])


def mlm_and_label_spread(test_sets: Mapping[str, Scores]) -> pd.DataFrame:
    """The effect of adding MLM on a run's standard deviation across labels."""
    rows = []
    for name, scores in test_sets.items():
        if len(scores.cases.defined) > 1 and set(DESIGN) <= set(scores.places):
            spread = replace(
                scores.measure(), values=scores.by_label(scores.cases.defined).std(axis=1, ddof=1)
            )
            weights = {scenario: (1 if scenario in _WITH_MLM else -1) / len(_WITH_MLM) for scenario in DESIGN}
            rows.append((name, *withhold_unless_repeated(spread.contrast(weights), scores.places)))
    return table_of_tests(rows, ["test_set"], [])


def external_drop(test_sets: Mapping[str, Scores]) -> pd.DataFrame:
    """Over the labels that have an AUC in both sets. Each set's patients are drawn on their own."""
    internal, rows = test_sets[INTERNAL], []
    for name, external in test_sets.items():
        shared = [label for label in external.cases.defined if label in internal.cases.defined]
        if name == INTERNAL or not shared:
            continue
        sides = internal.average(shared), external.average(shared)
        patient_freedom = min(side.patient_freedom for side in sides)
        drop = Measure(internal.places, sides[0].values - sides[1].values, patient_freedom, (-1, 1))
        for scenario in internal.places:
            means = (side.contrast({scenario: 1}).mean for side in sides)
            rows.append((name, scenario, len(shared), *means, *drop.contrast({scenario: 1})))
    return table_of_tests(rows, ["test_set"], ["scenario", "labels", "internal", "external"], "drop")
