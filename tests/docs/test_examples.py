"""Runs each page's examples in order, in a folder with synthetic data and the results of the README's.

They run as written, except that the API's functions get tiny local models and short trainings.
"""

import base64
import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from contextlib import chdir
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from docs.manual import CLI, PAGES, ROOT, blocks, commands
from mimic_tree import write_tree
from support import load_settings, read

import radpair
from radpair.api.arguments import DEFAULT_METHOD, DEFAULT_RECIPE
from radpair.cli.words import parse_columns, parse_settings
from radpair.core.settings import read_toml
from radpair.studies.captions import settings as captions
from radpair.studies.concepts import settings as concepts

# By page, and by the start of a command or of a block of Python. These are checked, but not run.
NOT_RUN = {
    ("*", "make "): "installs, and runs these tests",
    ("*", "radpair download "): "a download",
    ("docs/papers.md", "radpair study mimic "): "needs the download before it",
    ("docs/cluster.md", ""): "needs a cluster, or several GPUs",
    ("docs/offline.md", "pip "): "downloads and installs packages",
    ("docs/offline.md", "hf download "): "a download",
    ("docs/performance.md", ""): "a benchmark",
}

# These replace an example's own values, once those are checked.
SHORT = {"seeds": 1, "pretrain.seeds": 1, "pretrain.steps": 2, "finetune.epochs": 1}
WITH_EXAMPLES = [page for page in PAGES if any(kind not in {"text", "csv"} for kind, _ in blocks(page))]


def excuses(page, text):
    return [key for key in NOT_RUN if fnmatchcase(page, key[0]) and text.startswith(key[1])]


def check_settings(name, chosen):
    """Takes a command's or a function's arguments."""
    settings = chosen.get("settings") or {}
    if name in {"concepts", "captions"}:
        job = concepts if name == "concepts" else captions
        job.load_settings(chosen.get("method", DEFAULT_METHOD), settings)
    elif name in {"study", "features", "inspect", "report"}:
        load_settings(chosen.get("recipe", DEFAULT_RECIPE), settings)
    else:
        assert not settings, f"The settings of {name} can be checked only by running it."


def check_command(words):
    """Without running it."""
    match words:
        case ["radpair", "--help" | "--version"]:
            pass
        case ["radpair", name, *rest]:
            chosen = CLI.commands[name].make_context(name, rest).params
            parse_columns(chosen.get("columns") or [])
            with chdir(ROOT):
                check_settings(name, chosen | {"settings": parse_settings(chosen.get("settings") or [])})
        case ["torchrun", *rest]:
            check_command(rest[rest.index("-m") + 1 :])
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["python", script, *_] | [script, *_] if script.startswith("benchmarks/"):
            assert (ROOT / script).is_file()
        case ["taskset", "-c", _, *rest]:
            check_command(rest)
        case _:
            assert words[0] in {"pip", "hf", "export"}, f"{words[0]} is not a known program."


def run_command(words):
    match words:
        case ["radpair", *rest]:
            assert not CLI.main(rest, "radpair", standalone_mode=False)
        case ["python", "-c", code]:
            exec(code, {})
        case ["python", script]:
            runpy.run_path(script, run_name="__main__")
        case _:
            pytest.fail(f"{shlex.join(words)} cannot be run, and is not in NOT_RUN.")


def save_and_check(path, text):
    path.write_text(text)
    if path.suffix == ".py":
        radpair.check_plugin(path)
    elif path.name == "pyproject.toml":
        tomllib.loads(text)
    else:
        load_settings(path, {})


def run_page(page):
    for kind, text in blocks(page):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", text):
            save_and_check(Path(named[1]), text)
        elif kind == "python" and excuses(page, text):
            compile(text, page, "exec")
        elif kind == "python":
            exec(compile(text, page, "exec"), {})
        elif kind == "sh":
            for words in commands(text):
                print("$", shlex.join(words), file=sys.stderr)
                (check_command if excuses(page, " ".join(words)) else run_command)(words)
        else:
            assert kind in {"text", "csv"}, f"Nothing checks this block:\n{text}"


@pytest.fixture(scope="module")
def shrunk(tiny, tiny_labelling, no_figures, no_hub):
    usual = tiny | {"model.tokenizer": "", "features.extractor": "grid", "scenarios": ["mlm", "general"]}

    def call(function, *arguments, **chosen):
        name, own = function.__name__, chosen.get("settings") or {}
        if not chosen.get("plugins"):  # or else it takes the run to know their tasks
            check_settings(name, chosen)
        recipe = Path(chosen.get("recipe", ""))
        if name in {"concepts", "captions"}:
            settings = tiny_labelling[name, chosen.get("method", DEFAULT_METHOD)] | own
        elif name == "inspect":
            settings = {"model.start": tiny["model.start"]} | own
        else:
            settings = usual | (read_toml(recipe) if recipe.is_file() else {}) | own | SHORT
            settings.pop("base", None)
            if "retrieval" in settings["evaluations"]:
                settings["retrieval.epochs"] = 1
            if settings["features.extractor"] != "grid":
                del settings["features.backbone"], settings["features.pixels"]
        return function(*arguments, **chosen | {"settings": settings})

    with pytest.MonkeyPatch.context() as patch:
        # After one epoch, a tiny model may be at chance level and so be flagged as collapsed.
        patch.setattr("radpair.studies.pretext.kept.read_classifier_flags", lambda *_: {})
        for name in ("study", "features", "inspect", "concepts", "captions"):
            patch.setattr(radpair, name, partial(call, getattr(radpair, name)))
        yield


def write_regions(path, ids):
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for name in ids:
            arrays = np.tile(np.float32([0, 0, 50, 200]), (36, 1)), rng.random((36, 8), np.float32)
            encoded = (base64.b64encode(array.tobytes()).decode() for array in arrays)
            print(name, 200, 100, 36, *encoded, sep="\t", file=file)


@pytest.fixture(scope="module")
def after_readme(shrunk, chests, other_chests, contest, tiny_bert, tiny_backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    given = {".": chests, "other-hospital": other_chests, "roco": contest}
    for name, source in (given | {"kit/start": tiny_bert, "kit/backbone": tiny_backbone}).items():
        shutil.copytree(source, folder / name, dirs_exist_ok=True)
    write_regions(folder / "regions.tsv", read(folder / "pairs.csv")["id"])
    write_tree(folder / "mimic", studies=200)
    with chdir(folder):
        run_page("README.md")
    return folder


def test_the_readme_runs_all_three_jobs(after_readme):
    reports = after_readme.glob("out/*/report.html")
    assert {path.parent.name for path in reports} == {"mine", "concepts", "captions"}


@pytest.mark.parametrize("page", [page for page in WITH_EXAMPLES if page != "README.md"])
def test_the_examples_run(page, after_readme, tmp_path):
    def link_or_copy(source, target):  # images are many, and no example changes them
        (os.link if source.endswith(".png") else shutil.copy2)(source, target)

    with chdir(shutil.copytree(after_readme, tmp_path / "work", copy_function=link_or_copy)):
        run_page(page)


def test_every_excuse_is_needed():
    used = set()
    for page in PAGES:
        for kind, text in blocks(page):
            for example in map(" ".join, commands(text)) if kind == "sh" else [text]:
                used.update(excuses(page, example))
    assert used == set(NOT_RUN)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("radpair study mimic --out out --executer slurm", "executer"),
        ("radpair study mimic", "(?i)missing"),
        ("torchrun -m radpair study mimic --out out --set slurm.partiton=gpu", "slurm.partition"),
        ("radpair concepts roco --out out --set backbone=clip", "backbones"),
        ("benchmarks/absent.py", "is_file"),
    ],
)
def test_a_wrong_command_is_caught_without_running_it(command, complaint):
    with pytest.raises(Exception, match=complaint):
        check_command(shlex.split(command))
