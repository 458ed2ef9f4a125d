#!/usr/bin/env python3
"""Times the report of a study of the paper's size, and its bootstrap beside a loop over scikit-learn.

The predictions are synthetic, with the prevalences and the mean AUCs of the paper's Table 3.
"""

import argparse
import json
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure
from planted_study import plant_study
from sklearn.metrics import roc_auc_score

from radpair.studies.pretext.analysis.scores import score_runs

CASES, RESAMPLES, LOOPED = 6229, 1000, 300


def race(folder):
    """The loop would take hours, so it does a few resamples of one run, and is scaled up."""
    paths = sorted(folder.glob("predictions/*"))
    started = time.perf_counter()
    scores = score_runs(paths, folder / "cases.parquet", RESAMPLES)[1]["internal"]
    ours, cases = time.perf_counter() - started, scores.cases
    first = pd.read_parquet(paths[0])["score"].to_numpy()[cases.rows]
    drawn = [
        np.repeat(np.arange(len(cases.groups)), n[cases.groups].astype(int)) for n in cases.counts.T[:LOOPED]
    ]
    started = time.perf_counter()
    theirs = [
        [roc_auc_score(y[rows], x[rows]) for rows in drawn] for y, x in zip(cases.truth, first, strict=True)
    ]
    looped = (time.perf_counter() - started) * len(paths) * (1 + RESAMPLES) / LOOPED
    return {
        "runs": len(paths),
        "bootstrap seconds": round(ours, 1),
        "scikit-learn seconds": round(looped),
        "ratio": round(looped / ours),
        "largest difference": float(np.abs(scores.by_label(cases.labels)[0, :, :LOOPED] - theirs).max()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=CASES)
    paper = pd.read_csv(files("radpair.reporting.study") / "paper_table3.csv")
    paper = paper[paper["data"] == "MIMIC-CXR"].dropna().set_index("label")

    def true_auc(scenario, pretrain_seed, seed, test_set, label):
        return float(paper.loc[label].get(scenario, paper.loc[label, "general"]).split()[0])

    with tempfile.TemporaryDirectory() as name:
        sizes, prevalences = {"internal": parser.parse_args().cases}, (paper["cases"] / CASES).to_dict()
        folder = plant_study(Path(name), true_auc, prevalences, sizes, {}, layout="MIMIC-CXR")
        print(json.dumps({"report": measure("report", folder), **race(folder)}, indent=2))


if __name__ == "__main__":
    main()
