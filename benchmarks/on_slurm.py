#!/usr/bin/env python3
"""The quick study on Slurm, with one running job requeued, beside the same study on this machine.

Each extracts its own features. The models must have been downloaded.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import radpair


def start(data, work, executor):
    command = ["study", data, "--recipe", "quick", "--executor", executor, "--out", work / executor]
    return subprocess.Popen(
        [sys.executable, "-m", "radpair", *command],
        env=os.environ | {"RADPAIR_CACHE": str(work / f"{executor}-cache")},
        stdout=subprocess.DEVNULL,
    )


def requeue_a_training(out, command):
    """Some steps after it has begun."""
    while command.poll() is None:
        time.sleep(1)
        if (out / "manifest.json").exists():
            status = radpair.status(out)
            running = status.runs.query("state == 'running'")["run"]
            for job, run in status.jobs[status.jobs["runs"].isin(running)][["job", "runs"]].to_numpy():
                time.sleep(8)
                subprocess.run(["scontrol", "requeue", job], check=True)
                return run
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    work, aucs = arguments.work, {}
    for executor in ("slurm", "local"):
        started = time.monotonic()
        with start(arguments.data, work, executor) as command:
            if executor == "slurm":
                print(f"Requeued {requeue_a_training(work / executor, command)}")
        print(f"{executor}: status {command.returncode} after {time.monotonic() - started:.0f} s")
        aucs[executor] = pd.read_csv(work / executor / "results.csv").set_index(["run", "label"])["auc"]
    logs = (log.read_text() for log in work.glob("slurm/slurm/*/*.out"))
    print(*(line for log in logs for line in log.splitlines() if line.startswith("Resuming")), sep="\n")
    gaps = (aucs["slurm"] - aucs["local"]).abs()
    print(f"{gaps.count()} of {len(gaps)} AUCs compared; the largest difference is {gaps.max():.2g}")


if __name__ == "__main__":
    main()
