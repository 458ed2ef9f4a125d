"""What the release stored still opens, gives the same numbers, and continues with the defaults it had."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from released import PREDICT_SETTINGS, STUDY_PREDICT_SETTINGS, extract_release, repeat_command
from safetensors.torch import load_file
from support import read, signal_at_step

import radpair
from radpair.studies.pretext.demo import SETTINGS, choose_demo_settings

# Another CPU sums in another order, and features are rounded to fp16.
SCORE_TOLERANCE = 2e-5  # the tiny classifiers' scores differ between cases by only about 5e-4
WEIGHT_TOLERANCE = 5e-4
FEW_RESAMPLES = {"statistics.resamples": 200}

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(autouse=True)
def release_directory(tmp_path, monkeypatch):
    """At another path than the release wrote to, so no identity may depend on a path."""
    extract_release(tmp_path)
    monkeypatch.chdir(tmp_path)


def read_run_names(output_directory):
    return json.loads(Path(output_directory, "manifest.json").read_text())["runs"]


def get_run_timestamps(output_directory):
    return {path: path.stat().st_mtime_ns for path in Path(output_directory).glob("runs/*/*/*")}


def read_scores(output_directory):
    columns = ["run", "test_set", "label", "auc", "auprc"]
    return pd.read_csv(f"{output_directory}/results.csv")[columns].set_index(columns[:3]).sort_index()


def read_predictions(output_directory):
    predictions = pd.read_parquet(f"{output_directory}/predictions")
    return predictions.set_index(["run", "test_set", "id", "label"])[["truth", "score"]].sort_index()


def assert_same_weights(path, expected_path, tolerance=0):
    torch.testing.assert_close(load_file(path), load_file(expected_path), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "name", ["finished", "stopped_in_first_run", "stopped_in_last_pretraining", "concepts", "captions"]
)
def test_status_lists_the_same_runs_states_and_checkpoints(name):
    expected = pd.read_csv(f"expected/status_{name}.csv")
    assert radpair.status(name).runs[expected.columns].to_dict("records") == expected.to_dict("records")


def test_report_recomputes_the_same_scores():
    expected = read_scores("finished")
    Path("finished/results.csv").unlink()
    Path("finished/report.html").unlink()
    assert radpair.report("finished", settings=FEW_RESAMPLES).report.is_file()
    pd.testing.assert_frame_equal(read_scores("finished"), expected)


def test_report_of_an_interrupted_study_has_the_finished_runs():
    radpair.report("stopped_in_last_pretraining", settings=FEW_RESAMPLES)
    scores = read_scores("stopped_in_last_pretraining")
    assert len(scores.index.unique("run")) == 7 * 5
    pd.testing.assert_frame_equal(scores, read_scores("finished").loc[scores.index])


@pytest.mark.parametrize(("name", "variant"), [("both", "default"), ("image", "finetune.input=image")])
def test_study_classifier_predicts_the_same_probabilities(name, variant):
    radpair.predict(
        "finished",
        "new_pairs",
        "new.csv",
        scenario="swap",
        variant=variant,
        settings=STUDY_PREDICT_SETTINGS,
    )
    expected = pd.read_csv(f"expected/predict_{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), expected, rtol=0, atol=SCORE_TOLERANCE)


@pytest.mark.parametrize(("name", "fine_tuned"), [("pretrained", False), ("fine_tuned", True)])
def test_export_writes_the_same_weights(name, fine_tuned):
    exported = radpair.export("finished", "exported", scenario="swap", fine_tuned=fine_tuned)
    for file_name in ("model.safetensors", "region_projection.safetensors"):
        assert_same_weights(exported / file_name, f"expected/export_{name}/{file_name}")


def test_finished_study_with_a_plugin_keeps_its_runs():
    """The plug-in's hash covers its bytecode, so this needs the release's Python, 3.14."""
    run_names, timestamps = read_run_names("finished"), get_run_timestamps("finished")
    scores = read_scores("finished")
    repeat_command("finished")
    assert read_run_names("finished") == run_names
    assert get_run_timestamps("finished") == timestamps
    pd.testing.assert_frame_equal(read_scores("finished"), scores)


def test_demo_continues_an_existing_study_with_its_stored_settings():
    assert choose_demo_settings(Path("new")) == SETTINGS
    timestamps = get_run_timestamps("finished")
    repeat_command("finished", settings=choose_demo_settings(Path("finished")))
    assert get_run_timestamps("finished") == timestamps


def test_interrupted_study_resumes_to_the_uninterrupted_predictions(capsys):
    """The study `finished` was not interrupted, and has each of this study's runs."""
    name = "stopped_in_last_pretraining"
    run_names, timestamps = read_run_names(name), get_run_timestamps(name)
    repeat_command(name)
    assert "mlm-text_p0 at step 20" in capsys.readouterr().err
    assert read_run_names(name) == run_names
    assert timestamps.items() < get_run_timestamps(name).items()
    assert set(radpair.status(name).runs["state"]) == {"done"}
    encoder = "runs/pretrain/mlm-text_p0/encoder.safetensors"
    assert_same_weights(f"{name}/{encoder}", f"finished/{encoder}", WEIGHT_TOLERANCE)
    fine_tunings = sorted(run.removeprefix("finetune/") for run in run_names if run.startswith("finetune/"))
    expected = read_predictions("finished").loc[fine_tunings]
    pd.testing.assert_frame_equal(read_predictions(name), expected, rtol=0, atol=SCORE_TOLERANCE)


def test_study_with_a_checkpoint_and_no_finished_run_resumes(capsys):
    name = "stopped_in_first_run"
    run_names = read_run_names(name)
    with signal_at_step(1), pytest.raises(SystemExit):  # in the run after the resumed one
        repeat_command(name)
    assert "mlm+mfr+itm_p0 at step 20" in capsys.readouterr().err
    assert read_run_names(name) == run_names
    encoder = "runs/pretrain/mlm+mfr+itm_p0/encoder.safetensors"
    assert_same_weights(f"{name}/{encoder}", f"finished/{encoder}", WEIGHT_TOLERANCE)


@pytest.mark.parametrize("name", ["concepts", "captions"])
def test_model_directory_predicts_the_same_submission(name):
    model_directory = shutil.move(f"{name}/model", "moved_model")
    radpair.predict(model_directory, "new_pairs/images", "new.csv", settings=PREDICT_SETTINGS)
    pd.testing.assert_frame_equal(read("new.csv"), read(f"expected/predict_{name}.csv"))


@pytest.mark.parametrize(("name", "metric"), [("concepts", "f1"), ("captions", "rouge1")])
def test_repeated_command_trains_nothing_and_writes_the_same_submission(name, metric):
    submission = read(f"{name}/submission.csv")
    score = json.loads(Path(name, "scores.json").read_text())[metric]
    timestamps = {path: time for path, time in get_run_timestamps(name).items() if "train" in path.parts}
    Path(name, "submission.csv").unlink()
    assert repeat_command(name).scores[metric] == pytest.approx(score)
    assert {
        path: time for path, time in get_run_timestamps(name).items() if "train" in path.parts
    } == timestamps
    pd.testing.assert_frame_equal(read(f"{name}/submission.csv"), submission)
