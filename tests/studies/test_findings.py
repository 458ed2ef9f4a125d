"""With the default pretrained models: what is planted is found, and what is not there is not."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from support import edited_copy

import radpair
from radpair.reporting.study.findings import findings
from radpair.reporting.study.opening import build_opening
from radpair.studies.pretext.demo import SETTINGS


@pytest.fixture(scope="module")
def whole_demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The rest takes minutes, and the tiny studies cover it.
        patch.setitem(SETTINGS, "controls", ["bag-of-words", "shuffled-image"])
        patch.setitem(SETTINGS, "scenarios", ["mlm+mfr+itm", "random"])
        patch.setitem(SETTINGS, "evaluations", [])
        patch.setitem(SETTINGS, "threads", 1)  # so that no worker process has to import torch
        return radpair.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def demo(whole_demo):
    return whole_demo.study


def test_the_demo_detects_the_concepts_that_its_images_show(whole_demo):
    f1 = whole_demo.concepts.per_concept.set_index("name")["f1"]
    assert f1[["Chest", "Cardiomegaly", "Pacemaker"]].min() > 0.9
    assert f1["Rib fracture"] < 0.4
    assert "Synthetic data" in whole_demo.concepts.report.read_text()


def test_the_demo_writes_what_its_images_show(whole_demo):
    test = whole_demo.captions.images.query("split == 'test'")
    for finding in ("cardiomegaly", "pacemaker"):
        assert (test["predicted"].str.contains(finding) == test["true"].str.contains(finding)).mean() > 0.85
    assert whole_demo.captions.scores["rouge1_lead_over_fixed_bag_ci_low"] > 0
    assert "Synthetic data" in whole_demo.captions.report.read_text()


def test_real_images_beat_the_fixed_bag(real_data, tmp_path):
    settings = {"backbones": "efficientnet@128", "metrics": "rouge1"}
    scores = radpair.captions(real_data / "roco", tmp_path, method="words", settings=settings).scores
    assert scores["rouge1_fixed_bag"] == pytest.approx(0.241, abs=0.003)  # an independent prototype's
    assert scores["rouge1_lead_over_fixed_bag_ci_low"] > 0.01


def test_real_images_beat_the_constant_baseline(real_data, tmp_path):
    scores = radpair.concepts(real_data / "roco", tmp_path, settings={"backbones": "efficientnet@128"}).scores
    assert scores["images"] == 610
    assert scores["f1_constant"] == pytest.approx(0.162, abs=0.001)  # an independent prototype's
    assert scores["f1"] > 0.27


def test_the_demos_report_says_which_label_needs_the_image_and_which_beat_the_words(demo):
    assert "Synthetic data" in demo.report.read_text()
    assert "mlm+mfr+itm beats random" in build_opening(demo)[0]
    found = findings(demo)
    assert re.search(r"against shuffled images: higher [^;]*; higher on cardiomegaly", found["The image"])
    assert re.search(r"beats it on .*cardiomegaly", found["A bag of words"])


@pytest.mark.parametrize(
    ("scenario", "truths"),
    [
        ("mlm+mfr+itm", [1, 1, 1]),
        ("control:shuffled-image", [0.5, 1, 1]),
    ],
)
def test_the_demo_finds_its_planted_truths(demo, scenario, truths):
    means = demo.results[demo.results["scenario"] == scenario].groupby("label")["auc"].mean()
    for label, truth in zip(("cardiomegaly", "fracture", "effusion"), truths, strict=True):
        assert means[label] == pytest.approx(truth, abs=0.05 if truth == 1 else 0.08)


def test_words_alone_settle_only_the_text_label(demo):
    table = pd.read_csv(demo.folder.parent / "synthetic/pairs.csv")
    words = CountVectorizer().fit_transform(table["text"])
    aucs = [
        cross_val_score(LogisticRegression(), words, table[label], scoring="roc_auc").mean()
        for label in ("fracture", "cardiomegaly", "effusion")
    ]
    # In half of each class the words are alike, and a tie counts a half.
    assert aucs == pytest.approx([1, 0.5, 1 - 0.5**2 / 2], abs=0.05)


def test_shuffled_labels_give_chance(demo, tmp_path, no_figures):
    def shuffle(table):
        order = np.random.default_rng(0).permutation(len(table))
        return table.assign(**{label: table[label].to_numpy()[order] for label in table.columns[4:]})

    data = edited_copy(demo.folder.parent / "synthetic", tmp_path / "data", shuffle)
    brief = {"scenarios": ["mlm"], "controls": [], "evaluations": [], "pretrain.seeds": 1, "threads": 1}
    result = radpair.study(
        data,
        tmp_path / "out",
        settings=SETTINGS | brief | {"statistics.against": "all"},
    )
    assert result.results["auc"].mean() == pytest.approx(0.5, abs=0.06)


def test_real_captions_give_their_labels_away(real_data, tiny_backbone, tmp_path, no_figures):
    settings = {
        "scenarios": ["general"],
        "pretrain.seeds": 1,
        "controls": ["bag-of-words"],
        "evaluations": [],
    }
    settings |= {"features.backbone": str(tiny_backbone), "features.pixels": 96, "threads": 1}
    result = radpair.study(real_data / "roco", tmp_path, external=real_data / "medpix", settings=settings)
    aucs = result.results.groupby(["scenario", "test_set"])["auc"]
    assert aucs.count()["general"].to_dict() == {"internal": 13, "medpix": 7}
    assert aucs.mean().min() > 0.85
    assert aucs.mean()["control:bag-of-words", "internal"] > 0.99
