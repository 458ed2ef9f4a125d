"""Times the caption metrics beside their reference packages, and compares the means.

python benchmarks/caption_metrics.py FOLDER, which holds train_captions.csv and valid_captions.csv
"""

import argparse
import json
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import bert_score
import numpy as np
import pandas as pd
from measuring import measure as measure_command
from nltk.translate.bleu_score import sentence_bleu
from nltk.translate.meteor_score import single_meteor_score
from pycocoevalcap.cider.cider import Cider
from rouge_score.rouge_scorer import RougeScorer

from radpair.core.device import Compute, ComputeSettings
from radpair.core.settings import build
from radpair.datasets.submission_check import read_gold
from radpair.metrics.captions.cleaning import clean
from radpair.metrics.captions.model_names import LAYERS
from radpair.metrics.captions.settings import MetricSettings
from radpair.metrics.captions.suite import measure
from radpair.metrics.captions.wordnet import open_wordnet

CONTEST_SIZE = 10_473
MODEL = "FacebookAI/roberta-base"
OVERLAP = ["rouge1", "bleu", "meteor", "cider"]


def timed(work, *arguments):
    started, cpu = time.perf_counter(), time.process_time()
    means = work(*arguments)
    seconds = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu}
    return {name: round(value, 1) for name, value in seconds.items()} | means


def ours(predicted, true, metrics, precision="auto"):
    settings = build(MetricSettings, {"metrics": metrics, "bertscore.model": MODEL, "bertscore.idf": False})
    compute = Compute.choose(ComputeSettings(precision=precision))
    measured = measure({"": predicted}, true, None, settings, lambda: compute)
    return {metric: scores[""].mean() for metric, scores in measured.by_image.items()} | measured.missing


def overlap_packages(predicted, true):
    predicted, true = list(map(clean, predicted)), list(map(clean, true))
    pairs = list(zip(true, predicted, strict=True))
    rouge, wordnet = RougeScorer(["rouge1"]), open_wordnet(None)
    by_image = ({n: [caption] for n, caption in enumerate(side)} for side in (true, predicted))
    return {
        "rouge1": np.mean([rouge.score(*pair)["rouge1"].fmeasure for pair in pairs]),
        "bleu": np.mean([sentence_bleu([t.split()], p.split(), weights=(1,)) for t, p in pairs]),
        "meteor": np.mean([single_meteor_score(t.split(), p.split(), wordnet=wordnet) for t, p in pairs]),
        "cider": Cider().compute_score(*by_image)[0],
    }


def bert_score_package(predicted, true):
    cleaned = (list(map(clean, side)) for side in (predicted, true))
    return {
        "bertscore": bert_score.score(*cleaned, model_type=MODEL, num_layers=LAYERS[MODEL])[2].mean().item()
    }


def whole_command(predicted, true):
    with TemporaryDirectory() as scratch:
        files = Path(scratch, "predicted.csv"), Path(scratch, "gold.csv")
        for file, captions in zip(files, (predicted, true), strict=True):
            pd.DataFrame({"ID": range(len(captions)), "Caption": captions}).to_csv(file, index=False)
        return measure_command("score", "captions", *files, "--metrics", ",".join(OVERLAP))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=600, help="for BERTScore")
    options = parser.parse_args()
    train, valid = (
        list(read_gold(options.folder / f"{s}_captions.csv", "Caption")) for s in ("train", "valid")
    )
    rng = random.Random(0)
    many = [rng.choices(train + valid, k=CONTEST_SIZE) for _ in range(2)]
    few = rng.sample(train, options.pairs), rng.sample(valid, options.pairs)
    ours(["a"], ["a"], "bertscore")  # so that neither side pays for imports or the model's first read
    results = {
        "overlap, the whole command": whole_command(*many),
        "overlap, radpair": timed(ours, *many, OVERLAP),
        "overlap, the packages": timed(overlap_packages, *many),
        "BERTScore, radpair": timed(ours, *few, "bertscore"),
        "BERTScore, radpair in fp32": timed(ours, *few, "bertscore", "fp32"),
        "BERTScore, the package": timed(bert_score_package, *few),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
