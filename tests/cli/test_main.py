import inspect
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import radpair
from radpair.cli.main import app, main
from radpair.cli.words import parse_columns, parse_settings


def run(*words):
    command = [Path(sys.executable).with_name("radpair"), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def shown(*words):
    """In this process, which spares the import of torch."""
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False).stdout


def as_words(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def test_help_imports_nothing_heavy():
    code = "import sys, radpair.cli.main; print(sorted({'torch', 'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_inspect_prints_json(chests):
    table, found = pd.read_csv(chests / "pairs.csv"), json.loads(run("inspect", chests, "--json").stdout)
    expected = {
        "samples": 120,
        "patients": table["patient"].nunique(),
        "labels": table.iloc[:, 4:].sum().to_dict(),
        "excluded": {},
        "synthetic": True,
    }
    assert {key: found[key] for key in expected} == expected


def test_inspect_prints_text_and_needs_no_torch(chests):
    code = (
        "import sys; from radpair.cli.main import app;"
        "app(standalone_mode=False); print('torch' in sys.modules)"
    )
    words = [sys.executable, "-c", code, "inspect", chests]
    text = subprocess.check_output(words, text=True)
    assert "120 pairs from" in text
    assert text.endswith("No patient or image is in two splits.\nFalse\n")


def test_words_that_the_terminal_cannot_show_are_escaped(tmp_path, monkeypatch):
    (tmp_path / "pairs.csv").write_bytes("image,text,patient\na,Œdème,p\n".encode())
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "\\u0153d\\xe8me" in run("inspect", tmp_path, "--text-only").stdout


def test_features_then_a_dry_run_then_a_study(chests, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("radpair.studies.pretext.estimate._SECONDS_PER_TIMING", 0)
    assert "120 pairs, 9 x" in shown("features", chests, *as_words(tiny))
    study = ["study", chests, "--out", tmp_path, *as_words(tiny)]
    assert "5 runs, of which 5 to do\nRuns at a time: 1\n0 images to extract" in shown(*study, "--dry-run")
    done = run(*study)
    assert done.stdout.splitlines()[-1] == f"Report: {tmp_path / 'report.html'}"
    assert "[5/5]" in done.stderr
    assert "Warning" not in done.stderr
    assert done.stderr.endswith("Writing the tables, the figures and the page\n")
    status = " ".join(run("status", tmp_path).stdout.split())
    assert status == "stage done running failed left pretrain 1 0 0 0 finetune 4 0 0 0 All runs are done."


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nowhere"], "nowhere does not exist"),
        (["inspect", "nowhere", "--column", "text"], "--column takes ROLE=NAME"),
        (["study", "nowhere", "--out", "nowhere", "--set", "seed=2"], 'Did you mean "seeds"?'),
    ],
)
def test_an_error_is_one_message(words, message):
    failed = run(*words)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert message in failed.stderr
    assert len(failed.stderr.splitlines()) <= 2


def test_words_are_read_as_users_type_them():
    words = ["seeds=3", "a.b=1e-4", 'scenarios=["mlm", "random"]', "model.start=some/bert-1.5"]
    assert list(parse_settings(words).values()) == [3, 1e-4, ["mlm", "random"], "some/bert-1.5"]
    assert parse_columns(["text=a=b", "ignore=x", "ignore=y"]) == {"text": "a=b", "ignore": "x,y"}


def test_notebooks_can_read_the_signatures_of_the_api():
    functions = [item for name in radpair.__all__ if inspect.isfunction(item := getattr(radpair, name))]
    assert radpair.study in functions
    assert all(inspect.signature(function).parameters for function in functions)


def test_no_subpackage_shadows_a_function_of_the_api():
    assert not {path.name for path in Path(radpair.__file__).parent.iterdir()} & set(radpair.__all__)


def test_concepts_predict_and_score(contest, tiny_backbone, tmp_path):
    settings = as_words({"backbones": f"{tiny_backbone}@64", "threads": 1})
    assert "constant baseline" in shown("concepts", contest, "--out", tmp_path / "out", *settings)
    assert run("predict", tmp_path / "out", contest / "test", "--out", tmp_path / "p.csv").returncode == 0
    scored = run("score", "concepts", tmp_path / "p.csv", contest / "test_concepts.csv", "--json")
    expected = json.loads((tmp_path / "out/scores.json").read_text())["f1"]
    assert json.loads(scored.stdout)["f1"] == pytest.approx(expected)


def test_a_plug_in_goes_from_its_file_to_predictions_and_an_export(chests, tiny, tmp_path, no_figures):
    plugin, out = Path(__file__).parents[2] / "examples/swapped_words.py", tmp_path / "out"
    settings = as_words(tiny | {"scenarios": ["swap"], "seeds": 1, "evaluations": ["image-only"]})
    printed = shown("study", chests, "--out", out, "--plugin", plugin, *settings)
    assert "finetune.input=image" in printed.partition("macro AUROC by variant")[2]
    choice = "--scenario", "swap", "--variant", "finetune.input=image", "--allow-flagged", "--out"
    assert "120 pairs, by swap_p0_s0@finetune.input=image" in shown(
        "predict", out, chests, *choice, tmp_path / "p.csv"
    )
    shown("export", out, "--fine-tuned", *choice, tmp_path / "encoder")
    assert json.loads((tmp_path / "encoder/radpair.json").read_text())["run"].startswith("swap_p0_s0@")


def test_the_list_of_commands_cuts_no_sentence_short():
    assert "..." not in shown("--help").partition("Commands:")[2]


@pytest.mark.parametrize(
    ("words", "message"), [(["status", "nowhere"], "nowhere does not exist"), (["study"], "Missing argument")]
)
def test_under_torchrun_one_process_tells_a_refusal(words, message):
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=0",
    ]
    failed = subprocess.run(
        [sys.executable, *launch, "-m", "radpair", *words], capture_output=True, text=True
    )
    assert (failed.returncode, failed.stderr.count(message)) == (1, 1)


def test_under_torchrun_an_error_of_a_follower_alone_is_told(monkeypatch):
    for name in ("TORCHELASTIC_RUN_ID", "RANK", "LOCAL_RANK"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setattr("radpair.cli.torchrun._SECONDS_FOR_THE_FIRST", 0)
    monkeypatch.setattr("radpair.cli.main.spare_the_collector", lambda: None)
    monkeypatch.setattr("sys.argv", ["radpair", "status", "nowhere"])
    with pytest.raises(SystemExit, match="nowhere does not exist"):
        main()


def test_a_recipe_may_be_named_from_the_home_folder(chests, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.toml").write_text('base = "nonsense"')
    with pytest.raises(radpair.RadpairError, match='base is "nonsense"'):
        radpair.inspect(chests, recipe="~/mine.toml")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--recipe", "mine.toml", "--recipe", "quick"], r'--recipe is given twice.*\n.*base = "quick"'),
        (["--out", "other"], "--out is given twice"),
    ],
)
def test_an_option_given_twice_is_refused(words, message, tmp_path):
    with pytest.raises(radpair.RadpairError, match=message):
        shown("study", "pairs.csv", "--out", tmp_path, "--set", "seeds=2", "--set", "threads=1", *words)
