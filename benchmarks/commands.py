#!/usr/bin/env python3
"""Times every command and its function on synthetic data of two sizes, and prints a Markdown table.

Each size and way starts from an empty cache, which the later rows then share. A command pays for its imports.
The functions are called in one process, in which a round on a few pairs has already imported everything.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from measuring import measure

import radpair
from radpair.datasets.synthetic.contest import generate_contest
from radpair.datasets.synthetic.generate import generate

SEED = 77  # the demo and the tests have others
OVERLAP = "rouge1,bleu,meteor,cider"  # the metrics that need no model
# Two of the default six layers, and no second method: then captions take minutes, not an hour.
CAPTIONS = {"generator.layers": 2, "generator.least_steps": 10, "with_paper": False}
STUDY = {"scenarios": ["mlm+mfr+itm", "general"], "controls": ["bag-of-words"]}


def rows(pairs, contest, out):
    """Each row's title, function, arguments and options."""
    study, concepts, captions = (out / job for job in ("study", "concepts", "captions"))
    found, written, test = out / "found.csv", out / "written.csv", contest / "test"
    quick = {"out": study, "recipe": "quick", "settings": STUDY}
    yield "inspect", "inspect", [pairs], {"out": out / "data.html"}
    yield "features", "features", [pairs], {}
    yield "study --dry-run", "study", [pairs], quick | {"dry_run": True}
    yield "study", "study", [pairs], quick
    yield "study, when finished", "study", [pairs], quick
    yield "status", "status", [study], {}
    yield "cancel", "cancel", [study], {}
    yield "report", "report", [study], {}
    yield "export", "export", [study], {"out": out / "encoder", "scenario": "mlm+mfr+itm"}
    yield (
        "predict, a study",
        "predict",
        [study, pairs],
        {"out": out / "labels.csv", "scenario": "general", "allow_flagged": True},
    )
    yield "concepts", "concepts", [contest], {"out": concepts}
    yield "predict, concepts", "predict", [concepts, test], {"out": found}
    yield "score concepts", "score", ["concepts", found, contest / "test_concepts.csv"], {}
    yield "captions", "captions", [contest], {"out": captions, "metrics": OVERLAP, "settings": CAPTIONS}
    yield "predict, captions", "predict", [captions, test], {"out": written}
    yield (
        "score captions",
        "score",
        ["captions", written, contest / "test_captions.csv"],
        {"metrics": OVERLAP},
    )


def as_words(options):
    for name, value in options.items():
        if name == "settings":
            yield from (f"--set={key}={json.dumps(setting)}" for key, setting in value.items())
        else:
            yield f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")


def by_command(name, arguments, options):
    return measure(name, *arguments, *as_words(options))


def by_function(name, arguments, options):
    started = time.perf_counter()
    getattr(radpair, name)(*arguments, **options)
    return {"seconds": time.perf_counter() - started}


def one_round(way, size, scratch):
    pairs = generate(scratch / f"pairs-{size}", size, SEED)
    contest = generate_contest(scratch / f"contest-{size}", size, SEED)
    out = Path(tempfile.mkdtemp(dir=scratch))
    os.environ["RADPAIR_CACHE"] = str(out / "cache")
    return {title: way(*call) for title, *call in rows(pairs, contest, out)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100, help="the smaller size; the other is ten times it")
    small = parser.parse_args().pairs
    sizes = (small, 10 * small)
    with tempfile.TemporaryDirectory() as scratch:
        one_round(by_function, small // 2, Path(scratch))  # also downloads the models
        rounds = [one_round(way, size, Path(scratch)) for way in (by_command, by_function) for size in sizes]
    print(f"--help: {measure('--help')['seconds']} s")
    print("| Command | {0:,} pairs | {1:,} | Function, {0:,} | {1:,} |".format(*sizes))
    print("|---" * 5 + "|")
    for title in rounds[0]:
        commands = [f"{own[title]['seconds']:.1f} s, {own[title]['gigabytes']:.1f} GB" for own in rounds[:2]]
        functions = [f"{own[title]['seconds']:.1f} s" for own in rounds[2:]]
        print(f"| {' | '.join([title, *commands, *functions])} |")


if __name__ == "__main__":
    main()
