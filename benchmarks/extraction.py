#!/usr/bin/env python3
"""Times feature extraction from radiograph-sized JPEGs beside a plain loop, and compares their features."""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import transforms

import radpair
from radpair.core.device import Compute, ComputeSettings
from radpair.core.hashing import hash_file
from radpair.extraction.settings import FeatureSettings
from radpair.extraction.source import region_source

SIZE = (2500, 3000)
PLAIN_BATCH = 16
ROUNDS = 3


def write_jpegs(pictures: list[Path], folder: Path) -> list[Path]:
    """Enlarged, with a detector's grain, at MIMIC-CXR-JPG's quality of 95."""
    grain = np.random.default_rng(0).normal(0, 2, SIZE[::-1]).astype(np.float32)
    files = [folder / f"{n}.jpg" for n in range(len(pictures))]
    for picture, file in zip(pictures, files, strict=True):
        pixels = np.asarray(Image.open(picture).convert("L").resize(SIZE)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, quality=95)
    (folder / "pairs.csv").write_text("image,text\n" + "".join(f"{file.name},-\n" for file in files))
    return files


@torch.inference_mode()
def plain_loop(files: list[Path]) -> torch.Tensor:
    """The same ResNet-50, cut at the same stage."""
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, features_only=True, out_indices=[3]).eval()
    prepare = transforms.Compose(
        [
            transforms.Resize((192, 192)),
            transforms.ToTensor(),
            transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
        ]
    )
    regions = []
    for start in range(0, len(files), PLAIN_BATCH):
        images = [prepare(Image.open(file).convert("RGB")) for file in files[start : start + PLAIN_BATCH]]
        regions.append(torch.nn.functional.adaptive_avg_pool2d(model(torch.stack(images))[0], 6))
    return torch.cat(regions).flatten(2).mT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of radiology images to enlarge")
    parser.add_argument("--count", type=int, default=256)
    options = parser.parse_args()
    compute = Compute.choose(ComputeSettings(device="cpu"))
    seconds = {"radpair": [], "plain": []}
    with tempfile.TemporaryDirectory() as scratch:
        files = write_jpegs(sorted(options.images.iterdir())[: options.count], Path(scratch))
        for turn in range(ROUNDS):
            os.environ["RADPAIR_CACHE"] = f"{scratch}/.cache-{turn}"
            started = time.perf_counter()
            radpair.features(scratch, settings={"device": "cpu"})
            seconds["radpair"].append(time.perf_counter() - started)
            started = time.perf_counter()
            expected = plain_loop(files)
            seconds["plain"].append(time.perf_counter() - started)
        regions, _ = region_source(FeatureSettings(), compute).store.read([hash_file(file) for file in files])
        megabytes = statistics.mean(file.stat().st_size for file in files) / 1e6
    ours, plain = (len(files) / statistics.median(times) for times in seconds.values())
    figures = {
        "hardware": f"{compute.threads} threads of {compute.hardware}, {compute.precision}",
        "megabytes_per_file": round(megabytes, 2),
        "radpair_images_per_second": round(ours, 1),
        "plain_images_per_second": round(plain, 1),
        "ratio": round(ours / plain, 2),
        "median_cosine": round(torch.cosine_similarity(regions.float(), expected, dim=2).median().item(), 4),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
