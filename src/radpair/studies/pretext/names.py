"""The fixed names in a study's tables and folder."""

from typing import Literal

Readout = Literal["pooler", "regions"]  # what a classifier reads of the encoder's outputs

INTERNAL = "internal"
DEFAULT = "default"  # the variant that changes nothing
IMAGE_VARIANT = "finetune.input=image"
EVALUATIONS = IMAGE_ALONE, LABEL_EFFICIENCY, RETRIEVAL = "image-only", "label-efficiency", "retrieval"
DIRECTIONS = "image-to-report", "report-to-image"
RANKS = 1, 5, 10
HEADLINE_RANK = 10
MOST_SEEDS = 1000
AVERAGES = AVERAGE, WEIGHTED_AVERAGE = "average", "weighted average"
RUN_COLUMNS = ["run", "scenario", "variant", "pretrain_seed", "seed"]

PREDICTIONS_FILE = "predictions.parquet"
LOG_FILE = "losses.csv"
CHOSEN_FILE = "chosen.json"
CASES_FILE = "cases.parquet"
REPORT_FILE = "report.html"
RANKS_FILE = "ranks.parquet"
ENCODER_FILE = "encoder.safetensors"
CLASSIFIER_FILE = "classifier.safetensors"
TOKENIZER_FOLDER = "tokenizer"


def titled(run: str, variant: str) -> str:
    return run if variant == DEFAULT else f"{run}@{variant}"
