#!/usr/bin/env python3
"""Kills a study with SIGKILL at 20 random moments, and holds its predictions against an undisturbed one's."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

SETTINGS = ['scenarios=["mlm+mfr+itm", "mfr", "general"]', "pretrain.steps=200", "finetune.epochs=4"]
# By phase: what shows that it has begun, the kills, and the most seconds until each.
PHASES = {
    "extraction": ("cache/features/*/unfinished/*/claim", 4, 20),
    "training": ("out/.claims/*/*", 8, 10),
    "checkpointing": ("out/checkpoints/*/*/.partial-*", 5, 0),
    "reporting": ("out/.claims/report", 3, 4),
}


def start(data: Path, work: Path, *settings: str) -> subprocess.Popen:
    words = [word for setting in (*SETTINGS, *settings) for word in ("--set", setting)]
    return subprocess.Popen(
        [sys.executable, "-m", "radpair", "study", data, "--recipe", "quick", "--out", work / "out", *words],
        env=os.environ | {"RADPAIR_CACHE": str(work / "cache")},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )


def has_begun(phase: str, work: Path, since: float) -> bool:
    try:
        marks = [
            path for path in work.glob(PHASES[phase][0]) if path.is_file() and path.stat().st_mtime > since
        ]
    except FileNotFoundError:
        return False
    return bool(marks) and (phase != "reporting" or not any(work.glob("out/.claims/command")))


def kill_in(phase: str, data: Path, work: Path, rng: random.Random) -> None:
    """Half of the kills take the workers too. The others leave them orphans."""
    since, wait = time.time(), rng.uniform(0, PHASES[phase][2])
    with start(data, work, "checkpoint_minutes=0.03") as command:
        while not has_begun(phase, work, since):
            if command.poll() is not None:
                sys.exit(f"The study ended before a kill in {phase}.")
            time.sleep(0.002)
        time.sleep(wait)
        (os.killpg if phase == "checkpointing" or rng.random() < 0.5 else os.kill)(
            command.pid, signal.SIGKILL
        )
    print(f"Killed {wait:.1f} s into {phase}, with status {command.returncode}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rng = parser.parse_args().data, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        killed, calm = Path(scratch, "killed"), Path(scratch, "calm")
        for phase, (_, kills, _) in PHASES.items():
            for _ in range(kills):
                kill_in(phase, data, killed, rng)
        for work in (killed, calm):
            if start(data, work).wait():
                sys.exit("The study failed.")
        one, other = (pd.read_parquet(work / "out/predictions") for work in (killed, calm))
        print(f"{len(one):,} predictions; all equal: {one.equals(other)}")
        for name in ("results.csv", "losses.csv"):
            texts = {(work / "out" / name).read_bytes() for work in (killed, calm)}
            print(f"{name} is equal: {len(texts) == 1}")


if __name__ == "__main__":
    main()
