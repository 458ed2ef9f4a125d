#!/usr/bin/env python3
"""Scores and times each method of concept detection from raw images, and compares them image by image."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from measuring import measure

import radpair
from radpair.metrics.bootstrap import mean_with_interval

METHODS = ("best", "paper-mlc", "paper-ensemble")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder in ROCOv2's layout, with test labels")
    parser.add_argument("out", type=Path, help="a new folder")
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    figures, by_image = {}, {}
    for method in METHODS:
        with tempfile.TemporaryDirectory() as os.environ["RADPAIR_CACHE"]:
            out = options.out / method
            command = ["concepts", options.data, "--out", out, "--method", method]
            times = {"first": measure(*command), "again": measure(*command)}
            result = radpair.concepts(options.data, out, method=method)
            test = result.images[result.images["split"] == "test"]
            times["one image"] = measure("predict", out, test["image"].iloc[0], "--out", out / "one.csv")
            figures[method], by_image[method] = result.scores | times, test["f1"].to_numpy()
    for method in METHODS[1:]:
        figures[method]["best's ratio"] = by_image["best"].mean() / by_image[method].mean()
        figures[method]["best's lead"] = mean_with_interval(
            by_image["best"] - by_image[method], test["patient"]
        )
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
