#!/usr/bin/env python3
"""Times paper-ensemble from raw images, beside training the same two models from pixels at every epoch.

That would take hours, so some of its epochs are timed, and the rest are taken to be as long. Its images are
decoded once and held in memory, its frozen layers keep no gradients, and it searches no threshold.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from measuring import measure

import radpair
from radpair.core.device import Compute, ComputeSettings
from radpair.images.preparation import Preparation
from radpair.labelling.examples import label_matrix

MODELS, EPOCHS, BATCH = 2, 50, 256
AT_ONCE = 8  # of a batch, through the frozen layers: the fastest on a CPU


def seconds_an_epoch(paths: list[str], labels: torch.Tensor, epochs: int, compute: Compute) -> float:
    pixels = torch.from_numpy(np.stack([Preparation("clahe", 224).read(Path(path)) for path in paths]))
    frozen = timm.create_model("tf_efficientnetv2_b0.in1k", pretrained=True, num_classes=0).eval()
    frozen.requires_grad_(False).to(memory_format=torch.channels_last)
    mean, std = (255 * torch.tensor(frozen.pretrained_cfg[key]) for key in ("mean", "std"))
    head = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(frozen.num_features, labels.shape[1]))
    optimiser = torch.optim.Adam(head.parameters(), 1e-3, fused=True)
    started = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.randperm(len(pixels)).split(BATCH):
            with compute.autocast():
                parts = ((pixels[part] - mean) / std for part in rows.split(AT_ONCE))
                logits = head(torch.cat([frozen(part.permute(0, 3, 1, 2)) for part in parts]))
            torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), labels[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()
    return (time.perf_counter() - started) / epochs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder in ROCOv2's layout")
    parser.add_argument("--timed-epochs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RADPAIR_CACHE"], out = f"{scratch}/cache", f"{scratch}/out"
        ours = measure("concepts", options.data, "--out", out, "--method=paper-ensemble", "--set=device=cpu")
        images = radpair.concepts(
            options.data, out, method="paper-ensemble", settings={"device": "cpu"}
        ).images
    train = images[images["split"] == "train"]
    labels = torch.from_numpy(label_matrix(train["true"], sorted(set().union(*train["true"]))).toarray())
    compute = Compute.choose(ComputeSettings(device="cpu"))
    epoch = seconds_an_epoch(train["image"].tolist(), labels, options.timed_epochs, compute)
    figures = {
        "radpair_seconds": ours["seconds"],
        "from_pixels_seconds_an_epoch": round(epoch, 1),
        "from_pixels_seconds": round(MODELS * EPOCHS * epoch),
        "ratio": round(MODELS * EPOCHS * epoch / ours["seconds"], 1),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
