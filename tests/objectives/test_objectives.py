from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MASK, SIZES, random_batch
from transformers import BertForPreTraining

from radpair.components.catalogue import ENCODERS
from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.weight_import import import_encoder
from radpair.objectives import OBJECTIVES
from radpair.studies.pretext.classification import Classification


def task(name):
    torch.manual_seed(0)
    return OBJECTIVES[name](OBJECTIVES[name].Settings(), SIZES)


def rng(seed=0):
    return np.random.default_rng(seed)


def test_mlm_hides_its_budget_of_words_by_the_80_10_10_rule():
    batch = random_batch([42, 22, 3, 2] * 1000)
    prepared = task("mlm").prepare(batch, rng())
    hidden = prepared.targets["hidden"]
    assert hidden.sum(1).tolist() == [6, 3, 1, 0] * 1000
    assert not (hidden & ~batch.word_mask).any()
    assert prepared.tokens[~hidden].equal(batch.tokens[~hidden])
    assert (prepared.tokens[hidden] == MASK).float().mean().item() == pytest.approx(0.8, abs=0.02)
    assert (prepared.tokens == batch.tokens)[hidden].float().mean().item() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 5e-3)])
def test_mlm_loss_accuracy_and_tied_gradient_match_transformers(tiny_bert, bf16, tolerance):
    mlm, encoder, checkpoint = task("mlm"), JointEncoder(SIZES, 0.0), Checkpoint(str(tiny_bert))
    import_encoder(encoder, checkpoint)
    mlm.start_from(checkpoint)
    batch = mlm.prepare(random_batch([42, 22, 9] * 20, regions=0), rng())
    with torch.autocast("cpu", enabled=bf16):
        loss = mlm.loss(encoder, batch)
    (loss.total / loss.count).backward()

    bert, hidden = BertForPreTraining.from_pretrained(tiny_bert), batch.targets["hidden"]
    logits, truth = (
        bert(batch.tokens, batch.token_mask).prediction_logits[hidden],
        batch.targets["original"][hidden],
    )
    expected = torch.nn.functional.cross_entropy(logits, truth)
    expected.backward()
    assert loss.total.item() / loss.count == pytest.approx(expected.item(), rel=tolerance)
    assert abs(loss.correct - (logits.argmax(1) == truth).sum()) <= (2 if bf16 else 0) < loss.correct
    ours, theirs = encoder.text.words.weight.grad[1:], bert.get_input_embeddings().weight.grad[1:]
    assert (ours - theirs).norm() / theirs.norm() < 10 * tolerance


def test_mfr_zeroes_five_of_36_regions_and_scores_only_those():
    mfr, batch = task("mfr"), random_batch([9, 4, 6], regions=36)
    prepared = mfr.prepare(batch, rng())
    hidden = prepared.targets["hidden"]
    assert hidden.sum(1).tolist() == [5, 5, 5]
    assert not prepared.regions[hidden].any()
    assert prepared.regions[~hidden].equal(batch.regions[~hidden])

    # An encoder whose output at each packed row is that row's true features, plus a half.
    rows = torch.cat([torch.zeros(19, SIZES.region), batch.regions.flatten(0, 1).float()])
    mfr.head = torch.nn.Identity()
    encoder = JointEncoder(SIZES, dropout=0)
    encoder.encode = lambda _, keep: rows[keep] + 0.5
    loss = mfr.loss(encoder, prepared)
    assert (loss.total.item(), loss.count) == (pytest.approx(0.25 * 150), 150)


def test_mfr_answers_in_standardised_units_and_is_scored_in_the_extractors():
    mfr, batch = task("mfr"), random_batch([9] * 200, regions=36)
    batch = batch.with_regions(50 + 3 * torch.randn(batch.regions.shape))
    encoder, prepared = JointEncoder(SIZES, dropout=0), mfr.prepare(batch, rng())
    encoder.regions.standardise(batch.regions)
    untrained = mfr.loss(encoder, prepared)
    assert untrained.total.item() / untrained.count == pytest.approx(3**2, rel=0.05)

    # One unit is a deviation and the floor of a tenth, so this answer lies 3.3 above the mean.
    mfr.head = torch.nn.Identity()
    encoder.encode = lambda _, keep: torch.ones(len(keep), SIZES.region)
    shifted = mfr.loss(encoder, prepared)
    assert shifted.total.item() / shifted.count == pytest.approx(3**2 + 3.3**2, rel=0.05)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12), st.integers(0, 99))
def test_an_itm_mismatch_has_another_patient_and_another_text(samples, seed):
    patients, texts = torch.tensor(samples).T
    batch = random_batch([9] * len(samples))
    batch = replace(batch, patients=patients, tokens=random_batch([9] * 4).tokens[texts])
    prepared = task("itm").prepare(batch, rng(seed))
    for n, matched in enumerate(prepared.targets["matched"]):
        [owner] = [m for m in range(len(batch)) if batch.regions[m].equal(prepared.regions[n])]
        assert prepared.boxes[n].equal(batch.boxes[owner])
        assert owner == n if matched else patients[owner] != patients[n] and texts[owner] != texts[n]


def test_itm_swaps_half_rounded_down():
    assert (~task("itm").prepare(random_batch([20] * 33), rng()).targets["matched"]).sum() == 16


@pytest.mark.parametrize("kind", ENCODERS.values())
@pytest.mark.parametrize("name", [*OBJECTIVES, "classification"])
def test_a_step_on_another_device_mixes_no_devices_and_reads_no_values(name, kind, monkeypatch):
    """The meta device takes a GPU's path, and fails wherever a GPU would fail or have to wait."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)  # which meta does not have
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    objective = (Classification(SIZES, 3) if name == "classification" else task(name)).to("meta")
    encoder = kind(SIZES, 0.1).to("meta")
    objective.loss(encoder, objective.prepare(random_batch([9, 30, 4] * 4), rng())).total.backward()
    assert encoder.regions.projection.weight.grad.is_meta
