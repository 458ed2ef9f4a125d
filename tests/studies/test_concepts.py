import json
import os
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from browser import faults
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import load_file
from support import dicom, edit, edited_copy, read, signal_at_step, trained_files

import radpair
from radpair import RadpairError
from radpair.cli.output import show_concepts

METHODS = ["best", "paper-ensemble", "paper-mlc"]


@pytest.fixture(scope="module")
def detect(tiny_backbone):
    def detect(data, out, method="best", settings=None, **options):
        own = {"backbones" if method == "best" else "backbone": f"{tiny_backbone}@64", "threads": 1}
        return radpair.concepts(data, out, method=method, settings=own | (settings or {}), **options)

    return detect


@pytest.fixture(scope="module")
def results(detect, contest, tmp_path_factory):
    return {method: detect(contest, tmp_path_factory.mktemp(method), method) for method in METHODS}


@pytest.fixture
def data(contest, tmp_path):
    return shutil.copytree(contest, tmp_path / "data")


@pytest.mark.parametrize("method", METHODS)
def test_the_submission_is_valid_and_scores_as_reported(results, contest, method):
    result = results[method]
    scores = json.loads((result.folder / "scores.json").read_text())
    for name in ("submission.csv", "submission.zip"):
        scored = radpair.score("concepts", result.folder / name, contest / "test_concepts.csv").scores
        assert scored.pop("contest_accepts")
        assert scored == pytest.approx({key: scores[key] for key in scored})


@pytest.mark.parametrize(("method", "step"), [("best", 5), ("paper-ensemble", 25), ("paper-mlc", 5)])
def test_a_stopped_training_goes_on_to_the_same_model(
    results, detect, contest, tmp_path, capsys, method, step
):
    with signal_at_step(step), pytest.raises(SystemExit):
        detect(contest, tmp_path, method)
    detect(contest, tmp_path, method, {"checkpoint_minutes": 5})
    assert f"at step {step}" in capsys.readouterr().err
    assert trained_files(tmp_path) == trained_files(results[method].folder)


def test_the_table_by_concept_counts_the_submission(results, contest):
    sides = read(results["best"].submission), read(contest / "test_concepts.csv")
    predicted, true = (side["CUIs"].str.contains("C0018800") for side in sides)
    row = results["best"].per_concept.set_index("name").loc["Cardiomegaly"]
    assert (row["precision"], row["recall"]) == pytest.approx(
        (true[predicted].mean(), predicted[true].mean())
    )


@pytest.mark.parametrize("method", METHODS)
def test_test_labels_change_no_prediction(results, detect, data, tmp_path, method):
    edit(data / "test_concepts.csv", lambda table: table.assign(CUIs="C0000001"))
    edit(data / "test_captions.csv", lambda table: table.assign(Caption="other words"))
    wrong = detect(data, tmp_path / "wrong", method)
    for table in data.glob("test_*.csv"):
        table.unlink()
    without = detect(data, tmp_path / "without", method)
    assert (
        wrong.submission.read_text()
        == without.submission.read_text()
        == results[method].submission.read_text()
    )
    weights = [
        (r.folder / "model/classifier-0.safetensors").read_bytes() for r in (wrong, without, results[method])
    ]
    assert len(set(weights)) == 1
    assert (wrong.scores["f1"], "f1" in without.scores) == (0, False)
    assert "This is not a test score" in without.report.read_text()


def test_the_ensemble_has_two_members_judged_at_every_fifth_epoch(results):
    folders = sorted(results["paper-ensemble"].folder.glob("runs/train/*"))
    tables = [pd.read_csv(folder / "checkpoints.csv", index_col="epoch")["valid_f1"] for folder in folders]
    assert [table.index.tolist() for table in tables] == 2 * [list(range(5, 51, 5))]
    assert len({(folder / "classifier.safetensors").read_bytes() for folder in folders}) == 2


def test_the_kept_epoch_is_the_one_that_predicts(detect, contest, tmp_path):
    result = detect(contest, tmp_path, "paper-mlc", {"learning_rate": 0.3, "decay": False, "epochs": 12})
    scores = pd.read_csv(*tmp_path.glob("runs/train/*/checkpoints.csv"))["valid_f1"]
    assert result.scores["valid_f1"] == pytest.approx(scores.max()) == result.curve["valid_f1"].max()
    assert scores.iloc[-1] < scores.max()


def test_two_workers_give_what_one_does(results, detect, contest, tmp_path):
    model = "model/decoder.safetensors"
    detect(contest, tmp_path, settings={"threads": 2})
    assert (tmp_path / model).read_bytes() == (results["best"].folder / model).read_bytes()


def test_again_it_trains_nothing_and_can_write_the_older_format(results, detect, contest, tmp_path, capsys):
    out = shutil.copytree(results["best"].folder, tmp_path / "out")
    old = detect(contest, out, submission=2023).submission.read_text()
    assert capsys.readouterr().err.count(" 0 to do") == 2
    assert old == results["best"].submission.read_text().removeprefix("ID,CUIs\n").replace(",", "|")


def test_other_settings_or_data_are_refused(results, detect, data):
    out = results["best"].folder
    with pytest.raises(RadpairError, match="method was best and is now paper-mlc"):
        detect(data, out, "paper-mlc")
    with pytest.raises(RadpairError, match="epochs was 8 and is now 2"):
        detect(data, out, settings={"epochs": 2})
    edit(data / "valid_concepts.csv", lambda table: table.assign(CUIs="C0817096"))
    with pytest.raises(RadpairError, match="validation data has changed"):
        detect(data, out)
    assert (out / "submission.csv").exists()


@pytest.mark.parametrize("shared_with", ["", "train", "valid"])
def test_test_images_can_come_later(detect, data, contest, tmp_path, shared_with):
    (data / "license_information.csv").write_text(
        f"ID,PMCID\nsynthetic_test_0,PMC1\nsynthetic_{shared_with}_0,PMC1\n"
    )
    expected = detect(data, tmp_path / "at-once").submission.read_text()
    shutil.rmtree(data / "test")
    for table in data.glob("test_*.csv"):
        table.write_text("ID\n")
    assert detect(data, tmp_path / "out").submission is None
    shutil.copytree(contest / "test", data / "test")
    assert detect(data, tmp_path / "out").submission.read_text() == expected


def test_unlabelled_images_are_never_learnt_from(detect, data, tmp_path):
    (data / "test_concepts.csv").unlink()
    about = detect(data, tmp_path / "out", columns={"ignore": "split"}).manifest["data"]
    assert (about["excluded"], sum(about["splits"].values())) == ({"no labels": 20}, 80)


def test_predictions_are_not_ground_truth_after_the_data_has_moved(results, detect, data, tmp_path):
    (data / "test_concepts.csv").unlink()
    for name in ("test_concepts_predicted.csv", "valid_concepts_manual_predicted.csv"):
        radpair.predict(results["best"].folder, data / name.partition("_")[0], data / name)
    result = detect(data.rename(tmp_path / "moved"), tmp_path / "out")
    assert not {"f1", "valid_f1_manual"} & result.scores.keys()
    assert result.manifest["data"]["ground_truth"] == ["train_concepts.csv", "valid_concepts.csv"]


@pytest.mark.parametrize("name", ["test_concepts.csv", "test/test_concepts.csv", "test_concepts_manual.csv"])
def test_predict_rejects_a_ground_truth_name_only_inside_a_data_set(results, data, tmp_path, name):
    (data / "test_concepts.csv").unlink()
    with pytest.raises(RadpairError, match="has the name of a ground-truth table"):
        radpair.predict(results["best"].folder, data / "test", data / name)
    radpair.predict(results["best"].folder, data / "valid", tmp_path / "valid_concepts.csv")
    radpair.predict(results["best"].folder, data / "test", tmp_path / name)
    assert (tmp_path / name).read_text() == results["best"].submission.read_text()


def test_score_rejects_predictions_as_the_gold_file(results, contest, tmp_path):
    radpair.predict(results["best"].folder, contest / "test", tmp_path / "predicted.csv")
    moved = shutil.copytree(results["best"].folder, tmp_path / "moved")
    for predictions in (tmp_path / "predicted.csv", moved / "submission.csv"):
        with pytest.raises(RadpairError, match="holds predictions that radpair wrote"):
            radpair.score("concepts", contest / "test_concepts.csv", predictions)


def test_report_and_terminal_name_the_ground_truth_files(results, capsys):
    expected = "Ground truth: test_concepts.csv, train_concepts.csv, valid_concepts.csv"
    show_concepts(results["best"])
    assert expected in capsys.readouterr().out
    assert expected in results["best"].report.read_text()


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("best", {"dropout": 0}),
        ("best", {"precision": "bf16"}),
        ("paper-mlc", {"backbone_rate_factor": 1}),
        ("paper-mlc", {"precision": "bf16"}),
    ],
)
def test_settings_reach_the_weights(detect, contest, tmp_path, method, change):
    both = (
        detect(contest, tmp_path / str(n), method, {"precision": "fp32"} | s)
        for n, s in enumerate([{}, change])
    )
    first, second = (
        load_file(result.folder / "model/classifier-0.safetensors")["output.weight"] for result in both
    )
    assert 0 < (first - second).norm() < 2 * first.norm()


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_papers_methods_find_what_is_planted(contest, tmp_path, method):
    settings = {"backbone": "efficientnet@96", "learning_rate": 0.01, "threads": 1}
    scores = radpair.concepts(contest, tmp_path, method=method, settings=settings).scores
    true = read(contest / "test_concepts.csv")["CUIs"].str.split(";").map(set)
    assert scores["f1_gain"] == pytest.approx(scores["f1"] - scores["f1_constant"])
    assert scores["f1"] > 0.85 > true.map(lambda concepts: 2 / (1 + len(concepts))).mean()
    assert scores["f1_gain_ci_low"] > 0


def test_every_test_id_is_submitted_in_its_tables_order(detect, data, tmp_path):
    edit(data / "test_concepts.csv", lambda table: table[::-1])
    (data / "test/synthetic_test_3.png").unlink()
    (data / "test/synthetic_test_4.png").write_text("broken")
    result = detect(data, tmp_path / "out")
    scored = radpair.score("concepts", result.submission, data / "test_concepts.csv").scores
    assert (scored["contest_accepts"], scored["f1"]) == (True, pytest.approx(result.scores["f1"]))
    assert result.scores["test_images_not_read"] == 2


def test_nothing_is_learnt_from_a_test_images_article_or_copy(detect, data, tmp_path):
    Image.open(data / "test/synthetic_test_0.png").resize((150, 150)).save(
        data / "train/synthetic_train_0.png"
    )
    articles = {"test_1": 1, "train_1": 1, "test_2": 2, "valid_2": 2, "valid_3": 3, "train_3": 3}
    rows = "".join(f"synthetic_{name},PMC{number}\n" for name, number in articles.items())
    (data / "license_information.csv").write_text("ID,PMCID\n" + rows)
    result = detect(data, tmp_path / "out")
    assert result.manifest["data"]["splits"] == {"train": 57, "valid": 20, "test": 20}
    assert sum(result.manifest["data"]["excluded"].values()) == 3
    assert len(load_file(result.folder / "model/decoder.safetensors")["vectors"]) == 57 + 19


def test_manual_concepts_are_scored(detect, data, tmp_path):
    read(data / "test_concepts.csv").assign(CUIs="C0817096;C0040405").to_csv(
        data / "test_concepts_manual.csv"
    )
    assert detect(data, tmp_path / "out").scores["f1_manual"] == pytest.approx(2 / 3)


def test_a_table_needs_no_text_and_is_split_by_patient(detect, chests, tmp_path):
    result = detect(
        edited_copy(chests, tmp_path / "data", lambda table: table.drop(columns="text")), tmp_path / "out"
    )
    splits = read(result.folder / "splits.csv")
    assert (splits.groupby("patient")["split"].nunique().max(), splits["split"].nunique()) == (1, 3)
    assert set(result.per_concept["concept"]) == {"cardiomegaly", "fracture", "effusion", "pacemaker"}


def test_a_tables_test_rows_need_no_labels(detect, chests, tmp_path):
    def split(table):
        return table.assign(split=np.where(table.index < 100, "train", "test"))

    def blank(table):
        return split(table).assign(
            **{name: table[name].where(table.index < 100) for name in table.columns[4:]}
        )

    with_labels, without = (
        detect(edited_copy(chests, tmp_path / how.__name__, how), tmp_path / f"out-{how.__name__}")
        for how in (split, blank)
    )
    assert with_labels.submission.read_text() == without.submission.read_text()
    assert (with_labels.scores["images"], "f1" in without.scores) == (20, False)


def test_only_the_gallery_holds_the_data_and_names_stay_text(detect, data, tmp_path):
    (data / "cui_mapping.csv").write_text("CUI,Canonical name\nC0817096,<script>Chest\n")
    result = detect(data, tmp_path / "out")
    report, gallery = result.report.read_text(), result.gallery.read_text()
    assert not any(secret in report for secret in ("synthetic_t", "image/jpeg", "radiograph", str(tmp_path)))
    assert (gallery.count("image/jpeg"), "holds your data" in gallery) == (2 * 8 * 4, True)
    assert all("&lt;script&gt;Chest" in page and "<script>" not in page for page in (report, gallery))
    assert faults(result.report, result.gallery) == []


@pytest.mark.parametrize("method", METHODS)
def test_a_moved_model_needs_nothing_else(detect, data, tiny_backbone, tmp_path, method, monkeypatch):
    backbone = shutil.copytree(tiny_backbone, data / "backbone")
    result = detect(
        data, tmp_path / "out", method, {"backbones" if method == "best" else "backbone": f"{backbone}@64"}
    )
    expected = result.submission.read_text()
    model, images = (
        shutil.move(result.folder / "model", tmp_path / "moved"),
        shutil.move(data / "test", tmp_path),
    )
    shutil.rmtree(data)
    shutil.rmtree(result.folder)
    monkeypatch.setenv("RADPAIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    radpair.predict(model, images, tmp_path / "predicted.csv")
    assert (tmp_path / "predicted.csv").read_text() == expected
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["written-1"]


@pytest.mark.parametrize("packed", [False, True])
def test_predict_reads_what_it_can(results, contest, tmp_path, packed, capsys):
    (folder := tmp_path / "images/deeper").mkdir(parents=True)
    picture = Image.open(contest / "test/synthetic_test_0.png")
    picture.save(folder / "=1+1.PNG")
    picture.save(folder.parent / "a.b.tif")
    dicom(np.asarray(picture)).save_as(folder / "1.2.840.7", enforce_file_format=True)
    (folder / "broken.jpg").write_text("no image")
    (folder / "notes.txt").write_text("no image")
    source = shutil.make_archive(folder.parent, "zip", folder.parent) if packed else folder.parent
    done = radpair.predict(results["best"].folder, source, tmp_path / "out.zip")

    assert done.table["ID"].tolist() == ["1.2.840.7", "=1+1", "a.b"]
    assert set(done.table["CUIs"][1:]) == {read(results["best"].submission)["CUIs"][0]}
    assert list(done.unreadable) == [f"{source}/deeper/broken.jpg"]
    assert "notes.txt" in capsys.readouterr().err
    assert b"\n=1+1," in zipfile.ZipFile(tmp_path / "out.zip").read("submission.csv")


def test_predict_refuses_two_files_with_one_id_and_to_replace_other_files(results, data):
    with pytest.raises(RadpairError, match="not known as predictions"):
        radpair.predict(results["best"].folder, data / "test", data / "test_concepts.csv")
    shutil.copy(data / "test/synthetic_test_0.png", data / "test/synthetic_test_1.jpg")
    with pytest.raises(
        RadpairError, match=r'_1\.jpg and .*_1\.png would both have the id "synthetic_test_1"'
    ):
        radpair.predict(results["best"].folder, data / "test")


@pytest.mark.parametrize("part", ["model.json", "decoder.safetensors", "backbone-0/model.safetensors"])
def test_a_damaged_model_is_a_clear_error(results, contest, tmp_path, part):
    model = shutil.copytree(results["best"].folder / "model", tmp_path / "model")
    (model / part).write_bytes((model / part).read_bytes()[:100])
    with pytest.raises(RadpairError, match=r"damaged|did not load"):
        radpair.predict(model, contest / "test")


def test_odd_names_are_written_as_text_and_a_broken_link_is_reported(results, contest, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name in ("=1+1.png", os.fsdecode(b"r\xf6ntgen.png")):
        shutil.copy(contest / "test/synthetic_test_0.png", folder / name)
    (folder / "gone.png").symlink_to("nowhere")
    for _ in range(2):  # its own file may be replaced
        done = radpair.predict(results["best"].folder, folder, tmp_path / "out.csv")
    assert read(tmp_path / "out.csv")["ID"].tolist() == ["'=1+1", r"r\xf6ntgen"]
    assert list(done.unreadable) == [str(folder / "gone.png")]
