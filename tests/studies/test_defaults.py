"""What a study runs by default, and how an output directory keeps its defaults."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import RidgeClassifier
from support import edited_copy, load_settings, stamps

import radpair
from radpair.models.tokenizer import Tokenizer
from radpair.studies.pretext.linear_probe import pool_regions
from radpair.studies.pretext.recipe import BUILT_IN

pytestmark = pytest.mark.usefixtures("no_figures")

IMAGE_CONTROLS = {"evaluations": ["image-only"], "controls": ["linear-probe", "image-only"]}


@pytest.fixture(scope="module")
def study(chests, tiny, tmp_path_factory):
    return radpair.study(chests, tmp_path_factory.mktemp("defaults") / "out", settings=tiny | IMAGE_CONTROLS)


def test_laptop_repeats_pretraining_and_evaluates_the_image_alone():
    settings = load_settings("laptop", {})
    assert settings.pretrain.seeds >= 3
    assert "itc" in settings.scenarios
    assert settings.evaluations == ["image-only"]
    assert "control:linear-probe" in settings.controls


def test_paper_inherits_no_training_setting_from_laptop():
    shared = {"controls", "evaluations", "truncate_bag_of_words", "features.grid_size", "retrieval.batch"}
    assert BUILT_IN["laptop"].keys() - BUILT_IN["paper"].keys() == shared


def test_another_extractor_does_not_inherit_the_grid_settings():
    assert load_settings("laptop", {}).features.grid_size == 3
    assert (
        "grid_size" not in load_settings("laptop", {"features.extractor": "detr"}).features.model_fields_set
    )


def test_the_image_only_control_is_not_trained_twice(study, chests, tiny, tmp_path):
    assert not list(study.folder.glob("runs/finetune/control-image-only*"))
    alone = radpair.study(chests, tmp_path, settings=tiny | {"controls": ["image-only"]})
    shared, trained = (
        result.summary.query("scenario == 'control:image-only'").reset_index(drop=True)
        for result in (study, alone)
    )
    assert len(trained) == 6
    pd.testing.assert_frame_equal(shared, trained)


def test_the_linear_probe_ranks_cases_like_scikit_learns_ridge_classifier(study, chests, tiny):
    table = pd.read_csv(chests / "pairs.csv").merge(pd.read_csv(study.folder / "splits.csv"), on="id")
    regions = radpair.features(chests, settings=tiny).read(table["id"])[0].double()
    grid_size, penalty = study.linear_probe["grid_size"], study.linear_probe["penalty"]
    cells = np.array({1: [0] * 9, 2: [0, 1, 1, 2, 3, 3, 2, 3, 3], 3: range(9)}[grid_size])
    features = np.hstack([regions[:, cells == cell].mean(dim=1) for cell in range(grid_size**2)])
    is_train, is_test = (table["split"] == name for name in ("finetune", "test"))
    deviation = features[is_train].std(axis=0)
    features /= deviation + 0.1 * deviation.mean() + 1e-6
    model = RidgeClassifier(penalty * features.shape[1]).fit(
        features[is_train], table["cardiomegaly"][is_train]
    )
    predictions = pd.read_parquet(study.folder / "predictions/control-linear-probe.parquet")
    scores = predictions.query("label == 'cardiomegaly'").set_index("id")["score"][table["id"][is_test]]
    expected = (model.decision_function(features[is_test]) + 1) / 2
    assert np.log(scores / (1 - scores)).tolist() == pytest.approx(expected, abs=1e-3)


def test_regions_are_pooled_by_their_centers():
    boxes = torch.tensor([[[0, 0, 0.2, 0.2], [0.1, 0, 0.5, 0.6], [0.6, 0.1, 1, 0.3], [1, 1, 1, 1]]])
    regions = torch.tensor([[[1.0], [3.0], [5.0], [7.0]]])
    assert pool_regions(regions, boxes, 2).tolist() == [[2, 5, 0, 7]]


@pytest.mark.parametrize("max_tokens", [3, 5, 8, 40])
def test_a_truncated_text_has_the_tokens_that_the_encoder_reads(tiny_bert, max_tokens):
    tokenizer = Tokenizer(str(tiny_bert))
    texts = ["There is  no effusion. Left rib fracture.", "Ünknown [MASK] 肺 lungs", "mild ", ""]
    truncated = tokenizer.truncate_texts(texts, max_tokens)
    assert all(text.startswith(prefix) for text, prefix in zip(texts, truncated, strict=True))
    assert (truncated == texts) == (max_tokens == 40)
    assert np.array_equal(
        tokenizer.encode(truncated, 40)[0][:, :max_tokens], tokenizer.encode(texts, max_tokens)[0]
    )


def test_the_bag_of_words_reads_no_truncated_text_and_the_report_counts_it(chests, tiny, tmp_path):
    def put_label_last(table):
        return table.assign(text=np.where(table["fracture"], "the " * 50 + "fracture", "the " * 50 + "lungs"))

    data = edited_copy(chests, tmp_path / "data", put_label_last)
    settings = tiny | {"scenarios": ["general"], "seeds": 1, "controls": ["bag-of-words"]}
    for max_tokens, expected_auc, expected_count in ((40, 0.5, 120), (60, 1, 0)):
        result = radpair.study(
            data, tmp_path / str(max_tokens), settings=settings | {"model.max_tokens": max_tokens}
        )
        aucs = result.results.query("scenario == 'control:bag-of-words'").set_index("label")["auc"]
        assert aucs["fracture"] == expected_auc
        assert (
            f"Texts truncated to {max_tokens} tokens: {expected_count} of 120." in result.report.read_text()
        )


def test_a_quick_report_says_so(chests, tiny, study, tmp_path):
    settings = tiny | {"scenarios": ["general"]}
    assert (
        "This is a quick study"
        in radpair.study(chests, tmp_path, recipe="quick", settings=settings).report.read_text()
    )
    assert "quick study" not in study.report.read_text()


def test_a_retuned_recipe_changes_only_new_directories(study, chests, tiny, tmp_path, monkeypatch):
    before = stamps(study.folder)
    monkeypatch.setitem(BUILT_IN["laptop"], "finetune.learning_rate", 0.01)
    monkeypatch.setitem(BUILT_IN["laptop"], "finetune.weight_decay", 0.5)
    radpair.study(chests, study.folder, settings=tiny | IMAGE_CONTROLS)
    assert stamps(study.folder) == before
    radpair.study(chests, tmp_path, settings=tiny | {"scenarios": ["general"]})
    finetune = json.loads((tmp_path / "manifest.json").read_text())["settings"]["finetune"]
    assert (finetune["learning_rate"], finetune["weight_decay"]) == (0.01, 0.5)
