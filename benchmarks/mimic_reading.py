#!/usr/bin/env python3
"""Times `radpair inspect --text-only` twice on a synthetic MIMIC-CXR of full size, and checks its splits."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMON = 1000  # positives


def inspect(folder: str, recipe: str) -> tuple[dict, dict]:
    command = [Path(sys.executable).with_name("radpair"), "inspect", folder, "--text-only", "--json"]
    started = time.perf_counter()
    with subprocess.Popen([*command, "--recipe", recipe], stdout=subprocess.PIPE) as process:
        found = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return found, {
        "seconds": round(time.perf_counter() - started, 1),
        "gigabytes": round(usage.ru_maxrss / 1e6 * 1.024, 2),
    }


def largest_drift(found: dict) -> float:
    """Of a common label's prevalence in a split, relative to its prevalence overall."""
    return max(
        abs(split["labels"][label] / split["samples"] / (positives / found["samples"]) - 1)
        for label, positives in found["labels"].items()
        if positives >= COMMON
        for split in found["splits"].values()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="paper")
    recipe = parser.parse_args().recipe
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        write = f"import mimic_tree, pathlib; mimic_tree.write_tree(pathlib.Path({folder!r}))"
        subprocess.run([sys.executable, "-c", write], cwd=Path(__file__).parent, check=True)
        os.environ["RADPAIR_CACHE"] = f"{folder}/.cache"
        (found, first), (_, again) = inspect(folder, recipe), inspect(folder, recipe)
    sizes = {"studies": found["rows"], "pairs": found["samples"]}
    print(
        json.dumps(sizes | {"first": first, "again": again, "largest_drift": largest_drift(found)}, indent=2)
    )


if __name__ == "__main__":
    main()
