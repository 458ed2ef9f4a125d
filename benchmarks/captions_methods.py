#!/usr/bin/env python3
"""Scores and times caption prediction from raw images."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from measuring import measure

import radpair

METHODS = ("best", "words")  # best trains and scores paper too
OVERLAP = "rouge1,bleu,meteor,cider"
BERTSCORE = "roberta-base"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder in ROCOv2's layout, with test captions")
    parser.add_argument("out", type=Path, help="a new folder")
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    for method in METHODS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["RADPAIR_CACHE"] = f"{scratch}/cache"
            out = options.out / method
            command = ["captions", options.data, "--out", out, "--method", method]
            command += ["--set", "allow_patient_text=true"]
            times = {"first": measure(*command, "--metrics", OVERLAP)}
            command += ["--set", f"bertscore.model={BERTSCORE}", "--set", "bertscore.idf=false"]
            times |= {"the other metrics": measure(*command), "again": measure(*command)}
            result = radpair.captions(
                options.data,
                out,
                method=method,
                settings={"bertscore.model": BERTSCORE, "bertscore.idf": False, "allow_patient_text": True},
            )

            (images := Path(scratch, "images")).mkdir()
            for image in map(Path, result.images.query("split == 'test'")["image"]):
                (images / image.name).symlink_to(image.resolve())
            for name, given in {"one image": image, "the test images": images}.items():
                times[name] = measure("predict", out, given, "--out", out / "predicted.csv")
            print(json.dumps(result.scores | times, indent=2), flush=True)


if __name__ == "__main__":
    main()
