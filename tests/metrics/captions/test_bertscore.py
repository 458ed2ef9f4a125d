import shutil

import numpy as np
import pytest
import torch
from bert_score import BERTScorer
from bert_score.utils import model2layers
from legacy_checkpoints import copy_as_legacy
from metrics.captions.caption_models import PREDICTED, TRUE, write_deberta
from safetensors.torch import load_file, save_file

from radpair.metrics.captions import bertscore
from radpair.metrics.captions.cleaning import clean
from radpair.metrics.captions.model_names import LAYERS, source_of

# From bert-score 0.3.13 on transformers 4.46.3, one pair at a time, as the contest calls it.
DEBERTA_SCORES = {
    (False, "f1"): [0.945974, 0.978153, 1.0, 0.916182, 0.910106, 0.508893, 0, 0, 0],
    (False, "recall"): [0.931107, 0.980109, 1.0, 0.929279, 0.89762, 0.462583, 0, 0, 0],
    (True, "f1"): [0.94399, 0.977348, 1.0, 0.917929, 0.911385, 0.510779, 0, 0, 0],
    (True, "recall"): [0.927401, 0.981424, 1.0, 0.932561, 0.89562, 0.46267, 0, 0, 0],
}


@pytest.fixture(scope="module")
def deberta(tmp_path_factory):
    return write_deberta(tmp_path_factory.mktemp("models") / "tiny-deberta")


def settings(model, **more):
    chosen = {"model": str(model), "layer": 2} | more
    return {"metrics": "bertscore"} | {f"bertscore.{key}": value for key, value in chosen.items()}


@pytest.mark.parametrize(("idf", "measure"), DEBERTA_SCORES)
def test_deberta_gives_the_packages_values(measured, deberta, idf, measure):
    systems, true = {"a": [*PREDICTED, "", ".", "lung"]}, [*TRUE, "lung", ".", ""]
    result = measured(systems, true, settings(deberta, idf=idf, measure=measure))
    assert result.by_image["bertscore"]["a"] == pytest.approx(DEBERTA_SCORES[idf, measure], abs=1e-5)


@pytest.mark.parametrize("held", [10, 1000])
def test_several_systems_give_the_packages_values(measured, tiny_bert, tmp_path, monkeypatch, held):
    model = shutil.copytree(tiny_bert, tmp_path / "bert")
    (model / "tokenizer_config.json").write_text('{"model_max_length": 64}')  # the last true caption is cut
    monkeypatch.chdir(tmp_path)  # the package takes any path with "t5" in it for a T5 model
    monkeypatch.setattr(bertscore, "_HELD_TOKENS", held)
    systems = {"a": PREDICTED, "others": TRUE[::-1], "fixed": ["the left lungs"] * len(TRUE)}
    result = measured(systems, TRUE, settings("bert"))  # the default has idf weights
    scorer = BERTScorer("bert", 2, idf=True, idf_sents=list(map(clean, TRUE)), nthreads=0, device="cpu")
    for name, predicted in systems.items():
        expected = scorer.score(list(map(clean, predicted)), list(map(clean, TRUE)), batch_size=1)[2]
        assert result.by_image["bertscore"][name] == pytest.approx(expected.numpy(), abs=1e-5)


def test_legacy_checkpoint_with_a_config_entry_loads(measured, deberta, tmp_path):
    directory = copy_as_legacy(deberta, tmp_path / "legacy", config={"hidden_size": 16})
    result = measured({"a": PREDICTED}, TRUE, settings(directory, idf=False))
    assert result.by_image["bertscore"]["a"] == pytest.approx(DEBERTA_SCORES[False, "f1"][:6], abs=1e-5)


def test_two_empty_captions_score_1_and_a_very_long_one_is_cut(measured, deberta):
    result = measured({"a": ["", "x" * 510]}, ["", "x" * 2000], settings(deberta))
    assert result.by_image["bertscore"]["a"] == pytest.approx([1, 1])


def test_threads_change_nothing_and_are_restored(measured, deberta):
    before = torch.get_num_threads()
    one, three = (measured({"a": PREDICTED}, TRUE, settings(deberta), threads=n).by_image for n in (1, 3))
    assert np.array_equal(one["bertscore"]["a"], three["bertscore"]["a"])
    assert torch.get_num_threads() == before


def test_bf16_is_close_and_is_stated(measured, deberta):
    result = measured({"a": PREDICTED}, TRUE, settings(deberta, idf=False), precision="bf16")
    assert result.by_image["bertscore"]["a"] == pytest.approx(DEBERTA_SCORES[False, "f1"][:6], abs=3e-3)
    assert result.how["bertscore"] == "tiny-deberta, layer 2, F1, no idf, bf16"


def test_default_layers_are_the_packages():
    for name, layer in LAYERS.items():
        short = name.partition("/")[2]
        assert layer == model2layers[name if name in model2layers else short]
        assert source_of(short) == source_of(name) == name


@pytest.mark.parametrize(
    ("folder", "changes", "substitute"),
    [
        ("mine", {}, "mine"),
        ("deberta-xlarge-mnli", {"layer": 3}, "deberta-xlarge-mnli, layer 3"),
        ("deberta-xlarge-mnli", {"idf": False}, "deberta-xlarge-mnli, no idf"),
        ("deberta-xlarge-mnli", {"measure": "recall"}, "deberta-xlarge-mnli, recall"),
        ("deberta-xlarge-mnli", {"layer": None}, None),
    ],
)
def test_another_model_or_setting_is_a_substitute(
    measured, deberta, tmp_path, monkeypatch, folder, changes, substitute
):
    monkeypatch.setitem(LAYERS, "microsoft/deberta-xlarge-mnli", 2)
    result = measured({"a": ["a"]}, ["b"], settings(shutil.copytree(deberta, tmp_path / folder), **changes))
    assert result.substitutes.get("bertscore") == substitute
    summary = result.summary("a", [0])
    assert (summary["bertscore_model"], summary["bertscore_is_contest_model"]) == (folder, not substitute)


def change_weights(change):
    def damage(folder):
        weights = load_file(folder / "model.safetensors")
        change(weights, "deberta.encoder.layer.1.output.dense.bias")
        save_file(weights, folder / "model.safetensors")

    return damage


@pytest.mark.parametrize(
    ("damage", "layer", "cause"),
    [
        (lambda _: None, None, "bertscore.layer=NUMBER"),
        (lambda _: None, 4, "has 3 layers, not 4"),
        (change_weights(dict.pop), 2, "lacks encoder.layer.1"),
        (change_weights(lambda weights, key: weights[key].fill_(np.nan)), 2, "not numbers"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), 2, "cannot be used"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), 2, "neither"),
        (lambda folder: (folder / "merges.txt").unlink(), 2, "has no tokenizer.json"),
        (lambda folder: (folder / "vocab.json").unlink(), 2, "cannot be used"),
        (lambda folder: (folder / "config.json").unlink(), 2, "no config.json"),
    ],
)
def test_a_model_that_cannot_be_used_leaves_the_other_metrics(
    measured, deberta, tmp_path, damage, layer, cause
):
    damage(folder := shutil.copytree(deberta, tmp_path / "my models" / "mine"))
    captions = ["a", "b"]  # one alone would have no idf weight
    result = measured(
        {"a": captions}, captions, settings(folder, layer=layer) | {"metrics": "bertscore,rouge"}
    )
    summary = result.summary("a", [0, 1])
    assert (summary["bertscore"], summary["rouge1"]) == (None, 1)
    assert cause in summary["bertscore_missing"]
    assert "my models" not in summary["bertscore_missing"]
