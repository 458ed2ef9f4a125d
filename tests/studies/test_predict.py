"""Which input, run and labels a study's predict and export use."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mimic_tree import write_tree
from released import STUDY_PREDICT_SETTINGS, extract_release
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import blotches, edit, edited_copy

import radpair
from radpair import RadpairError
from radpair.studies.pretext.finetuning import FineTuning

pytestmark = pytest.mark.usefixtures("no_figures")

IMAGE = "finetune.input=image"
RARE_LABELS = [f"rare{number}" for number in range(10)]


@pytest.fixture
def release_directory(tmp_path, monkeypatch):
    extract_release(tmp_path)
    monkeypatch.chdir(tmp_path)


def predict_with_release(data, **options):
    options = {"scenario": "swap", "settings": STUDY_PREDICT_SETTINGS} | options
    return radpair.predict("finished", data, **options)


def make_images_only_input(kind):
    if kind == "archive":
        return shutil.make_archive("images", "tar", "new_pairs/images")
    if kind == "table without a text column":
        edit("new_pairs/pairs.csv", lambda table: table[["id", "image"]])
    if kind == "table with empty texts":
        edit("new_pairs/pairs.csv", lambda table: table.assign(text=""))
    return "new_pairs/images" if kind == "directory" else "new_pairs"


@pytest.mark.usefixtures("release_directory")
class TestInputWithoutText:
    @pytest.mark.parametrize(
        "kind", ["directory", "archive", "table without a text column", "table with empty texts"]
    )
    def test_selects_the_image_only_variant(self, kind, capsys):
        result = predict_with_release(make_images_only_input(kind))
        assert f"image-only variant {IMAGE} is used" in capsys.readouterr().err
        pd.testing.assert_frame_equal(
            result.table, pd.read_csv("expected/predict_image.csv"), check_dtype=False, rtol=0, atol=2e-5
        )

    def test_one_image_file_gives_its_row(self):
        expected = pd.read_csv("expected/predict_image.csv").iloc[[3]].reset_index(drop=True)
        result = predict_with_release(f"new_pairs/images/{expected['id'].item()}.png")
        pd.testing.assert_frame_equal(result.table, expected, rtol=0, atol=2e-5)

    def test_empty_text_excludes_a_row_only_for_a_classifier_that_reads_text(self):
        edit("new_pairs/pairs.csv", lambda table: table.assign(text=["", *table["text"][1:]]))
        assert predict_with_release("new_pairs").excluded == {"empty text": 1}
        assert len(predict_with_release("new_pairs", variant=IMAGE).table) == 8

    def test_imageclef_images_need_no_captions_or_concepts(self):
        for path in [*Path("imageclef").glob("*_captions.csv"), Path("imageclef/test_concepts.csv")]:
            path.unlink()
        result = predict_with_release("imageclef")
        assert (len(result.table), result.run) == (100, f"swap_p0_s0@{IMAGE}")

    def test_mimic_images_need_no_reports(self):
        for number, path in enumerate(map(Path, write_tree(Path("mimic"), studies=10)["path"])):
            path.parent.mkdir(parents=True, exist_ok=True)
            blotches(number).save(path)
        [archive] = Path("mimic").rglob("*reports.zip")
        archive.unlink()
        assert predict_with_release("mimic").run == f"swap_p0_s0@{IMAGE}"

    def test_is_rejected_by_a_classifier_that_reads_text(self):
        with pytest.raises(RadpairError, match="has no text, and the classifier of swap_p0_s0 needs one"):
            predict_with_release("new_pairs/images", variant="default")
        with pytest.raises(RadpairError, match=r"no image-only classifier(.|\n)*evaluations=image-only"):
            radpair.predict("stopped_in_last_pretraining", "new_pairs/images")

    def test_column_option_is_rejected_without_a_table(self):
        with pytest.raises(RadpairError, match="--column does not apply"):
            predict_with_release("new_pairs/images", columns={"text": "report"})


def test_exactly_the_runs_that_the_released_report_flagged_are_rejected(release_directory):
    flags = pd.read_csv("finished/flags.csv").query("flag in ['collapsed', 'diverged']")
    Path("finished/flags.csv").unlink()
    rejected, runs = set(), {path.parent.name for path in Path("finished/runs").rglob("classifier.*")}
    for run in runs:
        scenario, variant = run.partition("_p0")[0], run.partition("@")[2] or "default"
        try:
            predict_with_release("new_pairs", scenario=scenario, variant=variant)
        except RadpairError as error:
            assert f"{run} is flagged as" in str(error)
            rejected.add(run)
    assert set() < rejected < runs
    assert rejected == runs & set(flags["subject"])


@pytest.fixture(scope="module")
def three_pretrainings(chests, tiny, tmp_path_factory, no_figures):
    settings = tiny | {"scenarios": ["mlm", "general"], "seeds": 1, "pretrain.seeds": 3, "evaluations": []}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FineTuning, "keeps_weights", True)
        return radpair.study(chests, tmp_path_factory.mktemp("study"), settings=settings).folder


def edit_scores(run_directory, compute_scores):
    predictions = pd.read_parquet(run_directory / "predictions.parquet")
    predictions.assign(score=compute_scores(predictions)).to_parquet(run_directory / "predictions.parquet")


def plant_divergence(run_directory):
    losses = pd.read_csv(run_directory / "losses.csv")
    losses.loc[losses["split"] == "train", "loss"] = 100.0
    losses.to_csv(run_directory / "losses.csv", index=False)


def plant_collapse(run_directory):
    edit_scores(run_directory, lambda _: 0.5)


@pytest.fixture
def study_directory(three_pretrainings, tmp_path):
    """No report and no flagged run. Test AUROC rises with the seed, and mlm has the lower validation loss."""
    directory = tmp_path / "study"
    shutil.copytree(three_pretrainings / "runs", directory / "runs")
    shutil.copy(three_pretrainings / "manifest.json", directory)
    for seed in range(3):
        for scenario, loss in {"mlm": 0.5, "general": 0.6}.items():
            run_directory = directory / f"runs/finetune/{scenario}_p{seed}_s0"
            edit_scores(
                run_directory,
                lambda table, seed=seed: (
                    table["truth"] * (0.6 + 0.2 * seed) + np.random.default_rng(0).random(len(table))
                ),
            )
            edit(run_directory / "losses.csv", lambda table, loss=loss: table.assign(loss=loss))
    return directory


def get_exported_run(study_directory, output_directory, **options):
    exported = radpair.export(study_directory, output_directory, scenario="mlm", **options)
    return json.loads((exported / "radpair.json").read_text())["run"]


@pytest.mark.parametrize("plant_fault", [plant_collapse, plant_divergence])
def test_flagged_run_is_skipped_for_the_next_seed_and_not_the_best(
    study_directory, other_chests, tmp_path, capsys, plant_fault
):
    assert radpair.predict(study_directory, other_chests).run == "mlm_p0_s0"
    plant_fault(study_directory / "runs/finetune/mlm_p0_s0")
    assert radpair.predict(study_directory, other_chests).run == "mlm_p1_s0"
    assert "mlm_p0_s0 is flagged as" in capsys.readouterr().err
    assert get_exported_run(study_directory, tmp_path / "encoder", fine_tuned=True) == "mlm_p1_s0"
    assert (
        radpair.predict(study_directory, other_chests, scenario="mlm", allow_flagged=True).run == "mlm_p0_s0"
    )


def test_scenario_with_only_flagged_runs_is_not_used(study_directory, other_chests):
    for run_directory in study_directory.glob("runs/finetune/mlm_*"):
        plant_collapse(run_directory)
    assert radpair.predict(study_directory, other_chests).run == "general_p0_s0"
    with pytest.raises(RadpairError, match=r"mlm_p0_s0 is flagged as collapsed(.|\n)*--allow-flagged"):
        radpair.predict(study_directory, other_chests, scenario="mlm")


def test_export_skips_a_diverged_pretraining(study_directory, tmp_path):
    plant_divergence(study_directory / "runs/pretrain/mlm_p0")
    assert get_exported_run(study_directory, tmp_path / "next") == "mlm_p1"
    assert get_exported_run(study_directory, tmp_path / "first", allow_flagged=True) == "mlm_p0"


def add_rare_labels(table):
    """Also make pairs of patients share an image, which changes the subset that keeps its labels."""
    rng = np.random.default_rng(0)
    table = table.assign(**{label: (rng.random(len(table)) < 0.15).astype(int) for label in RARE_LABELS})
    table.loc[1:60:6, "image"] = table.loc[61:120:6, "image"].to_numpy()
    return table.assign(never=0, always=1)


def rewrite_header(path, edit_header):
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["radpair"])
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    save_file(weights, path, {"radpair": json.dumps(edit_header(header))})


@pytest.fixture
def rare_label_study(chests, tiny, tmp_path, monkeypatch):
    """The labels that each variant's trainer was given. As in the release, no header has label_counts."""
    data = edited_copy(chests, tmp_path / "data", add_rare_labels)
    names = pd.read_csv(data / "pairs.csv").columns[4:]
    trained_labels, create_trainer = {}, FineTuning.trainer

    def record_labels(run, encoder, examples):
        trained_labels[run.spec["variant"]] = pd.DataFrame(examples.labels, columns=names)
        return create_trainer(run, encoder, examples)

    monkeypatch.setattr(FineTuning, "trainer", record_labels)
    settings = {"scenarios": ["general"], "seeds": 1, "pretrain.seeds": 1, "evaluations": []}
    radpair.study(data, tmp_path / "out", settings=tiny | settings | {"finetune.label_share": [1.0, 0.25]})
    for path in tmp_path.glob("out/runs/finetune/*/classifier.safetensors"):
        rewrite_header(path, lambda header: {key: header[key] for key in header.keys() - {"label_counts"}})
    return trained_labels


def test_labels_with_one_class_in_fine_tuning_are_omitted(rare_label_study, other_chests, tmp_path, capsys):
    omitted_counts = []
    for variant, labels in rare_label_study.items():
        expected = labels.columns[labels.nunique() == 1].tolist()
        omitted_counts.append(len(expected))
        options = {"variant": variant, "allow_flagged": True}
        result = radpair.predict(tmp_path / "out", other_chests, tmp_path / "p.csv", **options)
        assert result.omitted_labels == expected
        assert f"omitted: {', '.join(expected)}." in capsys.readouterr().err
        complete = radpair.predict(tmp_path / "out", other_chests, all_labels=True, **options).table
        assert list(complete) == ["id", *labels]
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / "p.csv"), complete.drop(columns=expected), check_dtype=False
        )
    assert 2 <= omitted_counts[0] < omitted_counts[1]


def test_header_has_the_label_counts_of_the_labelled_subset(chests, tiny, tmp_path):
    data = edited_copy(chests, tmp_path / "data", add_rare_labels)
    settings = {"scenarios": ["general"], "seeds": 1, "pretrain.seeds": 1, "finetune.label_share": 0.25}
    radpair.study(data, tmp_path / "out", settings=tiny | settings | {"evaluations": []})
    shutil.move(data, tmp_path / "moved")
    options = {"data": chests, "allow_flagged": True}
    omitted_labels = radpair.predict(tmp_path / "out", **options).omitted_labels
    shutil.move(tmp_path / "moved", data)
    [path] = tmp_path.glob("out/runs/finetune/*/classifier.safetensors")
    rewrite_header(path, lambda header: header | {"label_counts": None})
    assert radpair.predict(tmp_path / "out", **options).omitted_labels == omitted_labels


def test_changed_data_is_an_error_unless_the_header_has_the_label_counts(
    rare_label_study, other_chests, tmp_path
):
    edit(tmp_path / "data/pairs.csv", lambda table: table.assign(never=table["fracture"]))
    options = {"variant": "finetune.label_share=0.25", "allow_flagged": True}
    with pytest.raises(RadpairError, match=r"pairs\.csv has changed(.|\n)*--all-labels"):
        radpair.predict(tmp_path / "out", other_chests, **options)

    [path] = tmp_path.glob("out/runs/finetune/*=0.25/classifier.safetensors")
    label_counts = {"samples": 6, "labels": dict.fromkeys(rare_label_study["default"], 3) | {"effusion": 6}}
    rewrite_header(path, lambda header: header | {"label_counts": label_counts})
    assert radpair.predict(tmp_path / "out", other_chests, **options).omitted_labels == ["effusion"]
