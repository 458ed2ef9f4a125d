#!/usr/bin/env python3
"""A study over a feature store of the paper's size, 9 GB: its private memory, and its wait for data.

The features and images are synthetic, and the texts are OpenI's reports. The store is dropped from the
system's cache first, so every image is read from the disk. Linux only.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from step_inputs import read_reports

import radpair
from radpair.core.device import Compute, ComputeSettings
from radpair.core.hashing import hash_file
from radpair.extraction.settings import FeatureSettings
from radpair.extraction.source import region_source
from radpair.training import loop

PAIRS = 124_580
SETTINGS = {"scenarios": ["mlm+mfr+itm"], "controls": [], "seeds": 1, "workers": 1, "pretrain.steps": 500}
SETTINGS |= {"finetune.epochs": 1, "split": {"pretrain": 0.9, "finetune": 0.05, "test": 0.05, "valid": 0.005}}
RECIPE = Path(__file__).with_name("long_training.toml")


def prepare(reports: Path, data: Path) -> None:
    rng, store = (
        np.random.default_rng(0),
        region_source(FeatureSettings(), Compute.choose(ComputeSettings())).store,
    )
    table = pd.DataFrame({"image": [f"{n}.png" for n in range(PAIRS)], "patient": np.arange(PAIRS) // 2})
    table = table.assign(text=rng.choice(read_reports(reports), PAIRS), finding=rng.integers(2, size=PAIRS))
    data.mkdir()
    table.to_csv(data / "pairs.csv", index=False)
    (data / "SYNTHETIC.txt").write_text("Generated for a benchmark.\n")
    with store.adding() as add:
        for name in table["image"]:
            Image.fromarray(rng.integers(256, size=(32, 32), dtype=np.uint8)).save(data / name)
            add(hash_file(data / name), torch.rand(36, 1024), torch.rand(36, 4))
    store.verify()


def drop_from_memory(cache: Path) -> int:
    os.sync()
    files = list(cache.glob("features/*/*.safetensors"))
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return sum(path.stat().st_size for path in files)


def watch_memory(peak: list[int]) -> None:
    while True:
        peak[0] = max(
            peak[0], 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        )
        time.sleep(0.02)


def time_the_wait(totals: dict[str, float]) -> None:
    """Wraps the stream of batches that the loop draws from."""
    ahead = loop.map_ahead

    def timed(*arguments, **options):
        asked = time.perf_counter()
        for batch in ahead(*arguments, **options):
            given = time.perf_counter()
            totals["waiting"] += given - asked
            yield batch
            asked = time.perf_counter()
            totals["working"] += asked - given
            totals["steps"] += 1

    loop.map_ahead = timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds OpenI's indiana_reports.csv")
    reports = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = Path(scratch, "data"), Path(scratch, "cache")
        os.environ["RADPAIR_CACHE"] = str(cache)
        (writer := multiprocessing.get_context("spawn").Process(target=prepare, args=(reports, data))).start()
        writer.join()
        size, peak, totals = drop_from_memory(cache), [0], dict.fromkeys(("waiting", "working", "steps"), 0.0)
        threading.Thread(target=watch_memory, args=(peak,), daemon=True).start()
        time_the_wait(totals)
        radpair.study(data, Path(scratch, "out"), recipe=RECIPE, settings=SETTINGS)
    seconds = totals["waiting"] + totals["working"]
    print(
        f"A store of {size / 1e9:.2f} GB; the whole command's private memory peaks at {peak[0] / 1e9:.2f} GB"
    )
    steps, waiting = totals["steps"], totals["waiting"] / seconds
    print(f"{steps:.0f} steps of {seconds / steps:.3f} s, {waiting:.2%} of it waiting for data")


if __name__ == "__main__":
    main()
