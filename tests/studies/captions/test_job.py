import json
import shutil

import pandas as pd
import pytest
from browser import faults
from support import edit, edited_copy, read, signal_at_step, trained_files

import radpair
from radpair import RadpairError
from radpair.studies.captions import measuring

METHODS = ["best", "words", "paper"]


@pytest.fixture(scope="module")
def caption(tiny_backbone, tiny_gpt2):
    backbone = f"{tiny_backbone}@64"
    generator = {"start": str(tiny_gpt2), "least_steps": 30, "learning_rate": 0.01}
    own = {
        "best": {
            "backbones": backbone,
            "paper.backbone": backbone,
            "generator": generator,
            "search.beams": 3,
        },
        "words": {"backbones": backbone},
        "paper": {"backbone": backbone},
    }

    def caption(data, out, method="words", settings=None, metrics="rouge1,cider", **options):
        settings = own[method] | {"threads": 1} | (settings or {})
        return radpair.captions(data, out, method=method, metrics=metrics, settings=settings, **options)

    return caption


@pytest.fixture(scope="module")
def results(caption, contest, tmp_path_factory):
    return {method: caption(contest, tmp_path_factory.mktemp(method), method) for method in METHODS}


@pytest.fixture
def data(contest, tmp_path):
    return shutil.copytree(contest, tmp_path / "data")


@pytest.mark.parametrize("method", METHODS)
def test_the_submission_scores_as_reported_and_the_model_repeats_it(results, contest, tmp_path, method):
    result = results[method]
    scores = json.loads((result.folder / "scores.json").read_text())
    gold = contest / "test_captions.csv"
    scored = radpair.score("captions", result.folder / "submission.zip", gold, metrics="rouge1,cider").scores
    assert scored.pop("contest_accepts")
    assert scored == pytest.approx({key: scores[key] for key in scored})

    model = shutil.copytree(result.folder / "model", tmp_path / "elsewhere")
    radpair.predict(model, contest / "test", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == result.submission.read_text()
    assert "holds your data" in (model / "HOLDS_YOUR_DATA.txt").read_text()


def test_best_compares_what_the_other_methods_give_alone(results):
    best = results["best"]
    for method in METHODS[1:]:
        assert best.captions[method].equals(results[method].captions[method])
        assert best.scores["rouge1_fixed_bag"] == results[method].scores["rouge1_fixed_bag"]
        lead = best.scores["rouge1"] - results[method].scores["rouge1"]
        assert best.scores[f"rouge1_lead_over_{method}"] == pytest.approx(lead)
    assert best.systems.groupby("metric")["system"].nunique().tolist() == [9, 9]
    assert best.captions["best:generated"].str.fullmatch(r"Chest radiograph with [a-z ]+\.").all()


def test_test_captions_change_no_prediction(results, caption, data, tmp_path):
    edit(data / "test_captions.csv", lambda table: table.assign(Caption="other words"))
    wrong = caption(data, tmp_path / "wrong", "best")
    for table in data.glob("test_*.csv"):
        table.unlink()
    without = caption(data, tmp_path / "without", "best")
    assert wrong.captions.equals(without.captions)
    assert wrong.captions.equals(results["best"].captions)
    assert (wrong.scores["rouge1"], "rouge1" in without.scores) == (0, False)
    assert "This is not a test score" in without.report.read_text()


def test_again_it_trains_and_measures_nothing(results, caption, contest, tmp_path, capsys, monkeypatch):
    out = shutil.copytree(results["best"].folder, tmp_path / "out")
    monkeypatch.delattr(measuring, "measure")
    again = caption(contest, out, "best", submission=2023)
    assert capsys.readouterr().err.count(" 0 to do") == 4
    assert again.scores == results["best"].scores
    expected = results["best"].submission.read_text().removeprefix("ID,Caption\n").replace(",", "|")
    assert again.submission.read_text() == expected


def test_other_true_captions_are_measured_afresh_and_other_training_ones_refused(
    results, caption, data, tmp_path
):
    out = shutil.copytree(results["words"].folder, tmp_path / "out")
    shutil.copy(results["words"].submission, data / "test_captions.csv")
    assert caption(data, out).scores["rouge1"] == 1
    edit(data / "train_captions.csv", lambda table: table.assign(Caption="Chest."))
    with pytest.raises(RadpairError, match="training or validation data has changed"):
        caption(data, out)


def test_other_patients_are_refused_since_they_change_the_vocabulary(caption, chests, tmp_path):
    def given_splits(table):
        return table.assign(split=table["patient"].factorize()[0] % 3).replace(
            {"split": {0: "train", 1: "valid", 2: "test"}}
        )

    data = edited_copy(chests, tmp_path / "data", given_splits)
    caption(data, tmp_path / "out", columns={"patient": "none"})
    with pytest.raises(RadpairError, match="training or validation data has changed"):
        caption(data, tmp_path / "out")


def test_a_model_with_a_changed_part_is_refused(results, contest, tmp_path):
    model = shutil.copytree(results["best"].folder / "model", tmp_path / "model")
    pd.read_parquet(model / "captions.parquet")[::-1].to_parquet(model / "captions.parquet")
    with pytest.raises(RadpairError, match=r"captions\.parquet is missing or has changed"):
        radpair.predict(model, contest / "test")


def test_another_script_gives_the_same_choices(results, caption, data, tmp_path, capsys):
    cyrillic = {ord("a") + n: 0x430 + n for n in range(26)}
    for table in data.glob("*_captions.csv"):
        edit(table, lambda t: t.assign(Caption=t["Caption"].str.lower().str.translate(cyrillic)))
    found = caption(data, tmp_path / "out", "paper").captions["paper"]
    assert found.equals(results["paper"].captions["paper"].str.translate(cyrillic))
    assert "True captions that have none score 0: 20" in capsys.readouterr().err


def test_a_missing_metric_stops_nothing_and_a_substitute_is_named(
    results, caption, contest, tiny_bert, tmp_path
):
    out = shutil.copytree(results["words"].folder, tmp_path / "out")
    models = {"bleurt.model": str(tmp_path), "bertscore.model": str(tiny_bert), "bertscore.layer": 1}
    result = caption(contest, out, settings=models, metrics=["bleurt", "bertscore"])
    page = result.report.read_text()
    assert (result.scores["bleurt"], result.scores["bertscore_is_contest_model"]) == (None, False)
    assert "BLEURT is missing" in page
    assert f"BERTScore ({tiny_bert.name})" in page
    assert str(tmp_path.parent) not in page
    page = caption(
        contest, out, settings={"bleurt.model": "/a name/b/c"}, metrics="bleurt"
    ).report.read_text()
    assert ("BLEURT is missing" in page, "name/b" in page) == (True, False)


def test_only_the_gallery_holds_the_data_and_it_stays_text(caption, data, tmp_path):
    for split in ("train", "test"):
        edit(data / f"{split}_captions.csv", lambda t: t.assign(Caption=t["Caption"] + ' <b>zebra, "Ω"</b>'))
    result = caption(data, tmp_path / "out", "best", {"allow_patient_text": True})
    report, gallery = result.report.read_text(), result.gallery.read_text()
    assert [text in report for text in ("zebra", "synthetic_test", "image/jpeg")] == [False] * 3
    assert "&lt;b&gt;zebra, &#34;Ω&#34;" in gallery
    assert "can be wrong" in report
    assert faults(result.report, result.gallery) == []


def test_rows_without_a_caption_an_image_or_concepts(caption, data, tmp_path):
    for split in ("train", "test"):
        edit(
            data / f"{split}_captions.csv", lambda t: t.assign(Caption=t["Caption"].where(t.index > 1))[::-1]
        )
    edit(data / "train_concepts.csv", lambda table: table[:-9])
    (data / "test/synthetic_test_3.png").write_text("broken")
    result = caption(data, tmp_path / "out", "best", {"with_paper": False})
    about, submission = result.manifest["data"], read(result.submission).set_index("ID")["Caption"]
    assert (about["splits"]["train"], about["excluded"]["empty text"]) == (58, 2)
    assert submission.index.tolist() == read(data / "test_captions.csv")["ID"].tolist()
    assert submission["synthetic_test_3"] == "The image could not be read."
    assert (result.scores["images"], result.scores["test_images_without_caption"]) == (18, 2)


def test_a_table_needs_text_and_no_labels(caption, chests, tmp_path):
    bare = edited_copy(chests, tmp_path / "bare", lambda table: table[["image", "text", "patient"]])
    result = caption(bare, tmp_path / "out", "best", {"with_paper": False})
    assert result.scores["rouge1"] > 0.3
    assert result.images.groupby("patient")["split"].nunique().max() == 1
    with pytest.raises(RadpairError, match="has no text column"):
        caption(edited_copy(chests, tmp_path / "mute", lambda t: t.drop(columns="text")), tmp_path / "other")


def test_an_option_of_the_other_task_is_refused(contest):
    gold = contest / "test_concepts.csv"
    with pytest.raises(RadpairError, match="--metrics is for scoring captions"):
        radpair.score("concepts", gold, gold, metrics="bleu")


def test_a_stopped_generator_goes_on_to_the_same_model(results, caption, contest, tmp_path, capsys):
    with signal_at_step(11, of=lambda trainer: "next token" in trainer.tasks), pytest.raises(SystemExit):
        caption(contest, tmp_path, "best")
    assert caption(contest, tmp_path, "best").scores == results["best"].scores
    assert "at step 11" in capsys.readouterr().err
    assert trained_files(tmp_path) == trained_files(results["best"].folder)
