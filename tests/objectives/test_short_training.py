"""The options with which the laptop recipe's objectives learn in few steps."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CLS, MASK, SEP, SIZES, random_batch
from torch.nn.functional import batch_norm, bilinear, cross_entropy

from radpair.core.device import Compute
from radpair.models.encoder import JointEncoder
from radpair.objectives.itm import BilinearHead, ImageTextMatching
from radpair.objectives.masking import crop_texts
from radpair.objectives.mlm import MaskedLanguageModelling
from radpair.studies.pretext.classification import Classification
from radpair.training.loop import Trainer
from radpair.training.optimiser import OptimiserSettings


def create_itm(**settings):
    return ImageTextMatching(ImageTextMatching.Settings(**settings), SIZES)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=6), st.integers(3, 32), st.integers(0, 99))
def test_a_crop_is_a_window_between_both_special_tokens(lengths, max_tokens, seed):
    batch = random_batch(lengths)
    cropped = crop_texts(batch, np.random.default_rng(seed), max_tokens)
    assert cropped.lengths.tolist() == [min(length, max_tokens) for length in lengths]
    assert not cropped.tokens[~cropped.token_mask].any()
    assert not cropped.continues[:, :2].any()
    for before, after, length in zip(
        batch.tokens.tolist(), cropped.tokens.tolist(), cropped.lengths, strict=True
    ):
        assert (after[0], after[length - 1]) == (CLS, SEP)
        assert bytes(after[1 : length - 1]) in bytes(before[1 : before.index(SEP)])


def test_every_window_of_a_text_is_drawn():
    batch = random_batch([6] * 100).with_tokens(torch.tensor([CLS, 10, 11, 12, 13, SEP]).repeat(100, 1))
    windows = crop_texts(batch, np.random.default_rng(0), 4).tokens[:, 1:3].unique(dim=0)
    assert windows.tolist() == [[10, 11], [11, 12], [12, 13]]


def test_a_corpus_vocabulary_gives_the_softmax_over_its_tokens_and_the_targets():
    torch.manual_seed(0)
    mlm, encoder = MaskedLanguageModelling(MaskedLanguageModelling.Settings(), SIZES), JointEncoder(SIZES, 0)
    torch.nn.init.normal_(mlm.head.bias)
    batch = mlm.prepare(random_batch([20, 9, 14]), np.random.default_rng(0))
    masked = batch.targets["hidden"]
    targets = batch.targets["original"][masked]
    logits = mlm.head(encoder(batch, keep=batch.token_rows(masked)), encoder.text.words)
    mlm.candidate_tokens = torch.tensor([7, 9, 20])
    is_class = torch.isin(torch.arange(SIZES.vocabulary), torch.cat([targets, mlm.candidate_tokens]))
    expected = cross_entropy(logits.masked_fill(~is_class, -torch.inf), targets, reduction="sum")
    assert mlm.loss(encoder, batch).total.item() == pytest.approx(expected.item(), rel=1e-5)


def test_the_bilinear_head_matches_torchs_layers():
    torch.manual_seed(0)
    head, (texts, images) = BilinearHead(30), 3 + torch.randn(2, 12, 30)
    torch.nn.init.normal_(head.weight)
    standardized = (batch_norm(vectors, None, None, training=True, eps=1e-6) for vectors in (texts, images))
    expected = bilinear(*standardized, head.weight[None])[:, 0]
    torch.testing.assert_close(head(texts, images), expected, atol=1e-4, rtol=1e-4)


def test_bilinear_validation_shows_each_text_matched_and_mismatched():
    batch = random_batch([9, 12, 7, 20, 5, 8])
    prepared = create_itm(head="bilinear").eval().prepare(batch, np.random.default_rng(0))
    assert prepared.tokens.equal(batch.tokens.repeat(2, 1))
    matched = prepared.targets["matched"]
    assert matched[:6].equal(~matched[6:])
    assert (prepared.regions == batch.regions.repeat(2, 1, 1)).flatten(1).all(dim=1).equal(matched)


class PlantedPairs:
    """One bit shows in both a text's first word and its regions."""

    def __init__(self, seed):
        batch, bits = random_batch([8] * 256, seed=seed), torch.arange(256) % 2
        batch.tokens[:, 1] = MASK + 1 + bits
        self.pairs = batch.with_regions(
            batch.regions + (bits[:, None, None] * (torch.arange(SIZES.region) % 2)).half()
        )

    def __len__(self):
        return len(self.pairs)

    def batch(self, rows):
        return self.pairs.part(torch.from_numpy(rows))


@pytest.mark.parametrize(("head", "learns"), [("bilinear", True), ("pooler", False)])
def test_only_the_bilinear_head_leaves_chance_level_in_a_short_training(head, learns):
    torch.manual_seed(0)
    settings = OptimiserSettings(batch=32, learning_rate=1e-3, warmup=0.1)
    compute = Compute(torch.device("cpu"), "fp32", 1)
    trainer = Trainer(
        JointEncoder(SIZES, 0), {"itm": create_itm(head=head)}, PlantedPairs(0), settings, 60, 0, compute
    )
    with compute.fixed_threads():
        trainer.train_until(60, lambda _: None)
        [entry] = trainer.validate(PlantedPairs(1), 60)
    assert (entry.loss < 0.65) == learns


@pytest.mark.parametrize("region_count", [0, 5])
def test_the_regions_readout_averages_the_first_token_and_the_mean_region(region_count):
    torch.manual_seed(0)
    encoder, task = JointEncoder(SIZES, 0), Classification(SIZES, 3, "regions")
    batch = random_batch([9, 4, 6], regions=region_count)
    outputs = encoder(batch, keep=torch.arange(19 + 3 * region_count))
    regions = outputs[19:].view(3, region_count, SIZES.hidden).mean(dim=1).nan_to_num()
    torch.testing.assert_close(task.logits(encoder, batch), task.head((outputs[[0, 9, 13]] + regions) / 2))
