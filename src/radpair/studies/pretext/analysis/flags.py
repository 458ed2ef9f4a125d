"""What a reader should know before trusting a number. A flag removes nothing from any table."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from radpair.studies.pretext.analysis.scores import Scores
from radpair.studies.pretext.names import INTERNAL
from radpair.studies.pretext.scenarios import CONTROLS

COLLAPSED, DIVERGED, FAILED, LEARNT_NOTHING, FEW_CASES = (
    "collapsed",
    "diverged",
    "failed",
    "learnt nothing",
    "too few cases",
)

_SAME_SCORES = 1e-4
_NEAR_CHANCE = 0.55
_MIN_GAIN = 0.02  # of a task's loss
_MIN_SINGLE_RUN_GAIN = 0.005  # up to which a run is flagged whatever the other seeds gained
_BLOWN_UP = 1.5  # times the loss before training
_FEWEST_CASES = 10

Flag = tuple[str, str, str]  # its kind, the run or label, and the evidence


def find_flags(
    runs: pd.DataFrame,
    states: pd.DataFrame,
    test_sets: Mapping[str, Scores],
    losses: pd.DataFrame,
    manifest: Mapping[str, Any],
) -> pd.DataFrame:
    scores = test_sets[INTERNAL]
    scored_runs = runs.assign(
        auc=scores.measure().values[:, 0], score_range=[run.widest_range for run in scores.by_run]
    )
    flags = [
        *_unfinished(states),
        *find_diverged_runs(losses),
        *find_collapsed_runs(scored_runs, manifest),
        *_find_unlearnt_objectives(losses),
        *_few_cases(manifest["data"]),
    ]
    return pd.DataFrame(flags, columns=["flag", "subject", "evidence"])


def _subject(stage: str, run: str) -> str:
    """A retrieval run has the title of a fine-tuning."""
    return f"{stage}/{run}" if stage == "retrieval" else run


def _unfinished(states: pd.DataFrame) -> Iterator[Flag]:
    """A failure's own message can name a file, so it stays out of the report."""
    for run in states[states["state"] == "failed"].to_dict("records"):
        if run["diverged"]:
            yield DIVERGED, _subject(*run["run"].split("/")), "Its numbers turned NaN, so it has no scores."
        else:
            yield (
                FAILED,
                _subject(*run["run"].split("/")),
                "It has no scores. radpair status gives the cause.",
            )


def find_diverged_runs(losses: pd.DataFrame) -> Iterator[Flag]:
    """By the training loss, since the validation loss also rises where a run only overfits."""
    for (stage, run, task), log in losses.groupby(["stage", "run", "task"], sort=False):
        before, after = log["loss"].iloc[0], log.loc[log["split"] == "train", "loss"].tail(1).mean()
        if after > _BLOWN_UP * before:
            yield (
                DIVERGED,
                _subject(str(stage), str(run)),
                f"Its {task} loss rose from {before:.3g} to {after:.3g}.",
            )


def find_collapsed_runs(runs: pd.DataFrame, manifest: Mapping[str, Any]) -> Iterator[Flag]:
    """`runs` has every seed of each scenario and variant that it lists.

    Its columns are run, scenario, variant and, on the internal test set, auc (macro-averaged) and
    score_range (the widest range of one label's scores).
    """
    usual_share = manifest["settings"]["finetune"]["label_share"]
    runs = runs.assign(best=runs.groupby(["scenario", "variant"])["auc"].transform("max"))
    columns = ["run", "scenario", "variant", "auc", "best", "score_range"]
    for run, scenario, variant, own, best, score_range in runs[columns].to_numpy():
        if score_range < _SAME_SCORES:
            yield COLLAPSED, run, "It gives every case nearly the same scores."
        elif float(manifest["variants"][variant].get("finetune.label_share", usual_share)) < 1:
            continue  # with a few labels, chance is an honest result
        elif own <= _NEAR_CHANCE and scenario not in CONTROLS:  # a control may have nothing to go by
            yield COLLAPSED, run, f"Its average AUC, {own:.3f}, is near or below chance."
        elif own - 0.5 < (best - 0.5) / 2 and best - own > 2 * (_NEAR_CHANCE - 0.5):
            yield COLLAPSED, run, f"Its average AUC is {own:.3f}, where another seed has {best:.3f}."


def _find_unlearnt_objectives(losses: pd.DataFrame) -> Iterator[Flag]:
    """On a few hundred pairs, ITM's loss varies between seeds by about `_MIN_GAIN`. So a run with a small
    gain is not flagged if the mean over its scenario's pretrainings reaches that."""
    valid = losses[(losses["stage"] == "pretrain") & (losses["split"] == "valid")]
    runs = valid.groupby(["scenario", "variant", "task", "run"], sort=False).agg(
        initial=("loss", "first"), final=("loss", "last"), constant=("constant_loss", "first")
    )
    runs["baseline"] = runs[["initial", "constant"]].astype(float).min(axis=1)
    gains = (1 - runs["final"] / runs["baseline"]).fillna(0)
    mean_gains = gains.groupby(["scenario", "variant", "task"]).transform("mean")
    is_flagged = (gains <= _MIN_GAIN) & ((mean_gains <= _MIN_GAIN) | (gains <= _MIN_SINGLE_RUN_GAIN))
    for row in runs[is_flagged].reset_index().to_dict("records"):
        source = "for a constant answer" if row["baseline"] < row["initial"] else "before training"
        evidence = f"Its {row['task']} validation loss ended at {row['final']:.3g}"
        yield LEARNT_NOTHING, row["run"], f"{evidence}, against {row['baseline']:.3g} {source}."


def _few_cases(data: Mapping[str, Any]) -> Iterator[Flag]:
    splits = data["internal"]["splits"]
    sets = [(f"the {name} split", splits[name]) for name in ("finetune", "test")]
    for name, counts in [*sets, *data["external"].items()]:
        for label, positives in counts["labels"].items():
            for side, cases in (("Positive", positives), ("Negative", counts["samples"] - positives)):
                if cases < _FEWEST_CASES:
                    yield FEW_CASES, label, f"{side} cases in {name}: {cases}."
