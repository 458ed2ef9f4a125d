#!/usr/bin/env python3
"""Times concept detection at the size of ImageCLEFmedical 2023, on synthetic features put into the cache."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measuring import measure
from PIL import Image

from radpair.core.hashing import hash_file
from radpair.studies.concepts.job import ConceptsJob
from radpair.studies.concepts.settings import load_settings

SIZES = {"train": 60_918, "valid": 10_437, "test": 10_473}
CONCEPTS, MOST_CONCEPTS, WORDS, LATENT = 2125, 24, 20_000, 48


def draw(rng: np.random.Generator, kinds: int, counts: np.ndarray) -> list[np.ndarray]:
    """By Zipf's law."""
    shares = 1 / np.arange(1, kinds + 1)
    return np.split(rng.choice(kinds, counts.sum(), p=shares / shares.sum()), counts.cumsum()[:-1])


def write_data(folder: Path) -> dict[str, np.ndarray]:
    """Tables, and small images of noise. Returns a noisy code of each image's concepts, by its digest."""
    rng = np.random.default_rng(0)
    meanings, codes = rng.normal(size=(CONCEPTS, LATENT)), {}
    for split, size in SIZES.items():
        (folder / split).mkdir(parents=True)
        ids = [f"synthetic_{split}_{n}" for n in range(size)]
        counts = np.minimum(1 + rng.negative_binomial(3, 0.5, size), MOST_CONCEPTS)
        counts[0] = MOST_CONCEPTS
        concepts = list(map(np.unique, draw(rng, CONCEPTS, counts)))
        words = (
            [np.base_repr(n + 26, 26) for n in row] for row in draw(rng, WORDS, 1 + rng.poisson(19, size))
        )
        captions = [" ".join(row).translate(str.maketrans("0123456789", "qrstuvwxyz")) for row in words]
        cuis = [";".join(f"C{n:07}" for n in row) for row in concepts]
        pd.DataFrame({"ID": ids, "CUIs": cuis}).to_csv(folder / f"{split}_concepts.csv", index=False)
        pd.DataFrame({"ID": ids, "Caption": captions}).to_csv(folder / f"{split}_captions.csv", index=False)
        for name, held in zip(ids, concepts, strict=True):
            Image.fromarray(rng.integers(256, size=(32, 32), dtype=np.uint8)).save(
                folder / split / f"{name}.png"
            )
            codes[hash_file(folder / split / f"{name}.png")] = meanings[held].sum(0) + 2 * rng.normal(
                size=LATENT
            )
    (folder / "SYNTHETIC.txt").write_text("Generated for a benchmark.\n")
    return codes


def store_features(folder: Path, method: str, codes: dict[str, np.ndarray]) -> None:
    """Of the shapes that the method's real backbones give."""
    torch.manual_seed(0)
    for extractor in ConceptsJob(folder, {}, folder / "unused", load_settings(method, {})).extractors:
        [(example, box)] = extractor.extract([str(folder / "test/synthetic_test_0.png")])
        mixing = 0.05 * torch.randn(LATENT, example.numel())
        with extractor.store.locked(), extractor.store.adding() as add:
            for digest, code in codes.items():
                features = (torch.from_numpy(code).float() @ mixing).tanh() + 0.2 * torch.randn(
                    example.numel()
                )
                add(digest, features.view(example.shape), box)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["best", "paper-mlc", "paper-ensemble"])
    figures = {}
    methods = parser.parse_args().methods
    with tempfile.TemporaryDirectory() as scratch:
        codes = write_data(data := Path(scratch, "data"))
        for method in methods:
            os.environ["RADPAIR_CACHE"] = f"{scratch}/cache-{method}"
            store_features(data, method, codes)
            command = ["concepts", data, "--out", Path(scratch, method), "--method", method]
            figures[method] = {"first": measure(*command), "again": measure(*command)}
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
