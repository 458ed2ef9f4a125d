from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MASK, SIZES, random_batch
from torch.nn.functional import cross_entropy, normalize
from torchvision.ops import box_iou

from radpair.components.catalogue import ENCODERS
from radpair.components.check import check
from radpair.components.loading import Component
from radpair.models.encoder import JointEncoder
from radpair.objectives import OBJECTIVES
from radpair.objectives.itc import image_vectors, text_vectors

LENGTHS = [30, 12, 3, 21, 9, 40, 17]


def task(name, **settings):
    torch.manual_seed(0)
    return OBJECTIVES[name](OBJECTIVES[name].Settings(**settings), SIZES)


def rng(seed=0):
    return np.random.default_rng(seed)


def seen_by_the_encoder(objective, prepared):
    """The first layer's input in each of its calls, and the rows that the task reads."""
    torch.manual_seed(0)
    encoder, calls = JointEncoder(SIZES, 0.0), []
    encoder.register_forward_pre_hook(
        lambda _, args, kwargs: calls.append((encoder.embed(args[0]).real, kwargs["keep"])), with_kwargs=True
    )
    return calls, objective.loss(encoder, prepared).total.item()


def assert_blind(objective, one, other):
    """Two batches with other answers give the encoder the same input, and yet the answers count."""
    (first, loss), (second, other_loss) = (seen_by_the_encoder(objective, batch) for batch in (one, other))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert loss != other_loss


def words_of(batch, row):
    """The places of each word's tokens."""
    words = []
    for place in range(1, batch.lengths[row] - 1):
        words += [] if batch.continues[row, place] else [[]]
        words[-1].append(place)
    return words


@pytest.mark.parametrize("name", ["wwm", "oov", "sbo"])
def test_a_word_task_cannot_see_its_answers(name):
    objective, batch = task(name), random_batch(LENGTHS)
    prepared = objective.prepare(batch, rng())
    others = torch.where(prepared.targets["hidden"], SIZES.vocabulary + MASK - batch.tokens, batch.tokens)
    assert_blind(objective, prepared, objective.prepare(batch.with_tokens(others), rng()))


@pytest.mark.parametrize("name", ["wwm", "oov", "sbo"])
@given(st.lists(st.integers(2, 50), min_size=1, max_size=6), st.integers(0, 99))
def test_words_are_hidden_whole_and_to_their_budget(name, lengths, seed):
    batch = random_batch(lengths, seed=seed)
    hidden = task(name).prepare(batch, rng(seed)).targets["hidden"]
    assert not (hidden & ~batch.word_mask).any()
    for row in range(len(batch)):
        words = words_of(batch, row)
        allowed = [word for word in words if len(word) > 1 or name != "oov"]
        chosen = [word for word in words if hidden[row, word].any()]
        assert all(hidden[row, word].all() and word in allowed for word in chosen)
        budget = max(round(0.15 * len(words), 4), 1)
        assert len(chosen) == pytest.approx(min(budget, len(allowed)), abs=0.5)


@pytest.mark.parametrize("kind", ENCODERS.values())
@pytest.mark.parametrize("name", ["oov", "sbo"])
def test_a_batch_with_nothing_to_hide_has_no_loss(name, kind):
    objective = task(name)
    loss = objective.loss(kind(SIZES, 0.1), objective.prepare(random_batch([2, 2]), rng()))
    assert (loss.total.item(), loss.count) == (0, 0)


def test_sbo_reads_the_two_tokens_around_a_span_and_the_place_in_it():
    sbo, batch, clues = task("sbo"), random_batch([6, 5]), []
    hidden = torch.tensor([[0, 1, 1, 0, 1, 0], [0, 0, 1, 1, 0, 0]]).bool()
    encoder = JointEncoder(SIZES, 0.0)
    encoder.encode = lambda _, keep: keep[:, None].float().expand(-1, SIZES.hidden)
    sbo.merge.register_forward_pre_hook(lambda _, inputs: clues.extend(inputs))
    sbo.places.register_forward_pre_hook(lambda _, inputs: clues.extend(inputs))
    sbo.loss(encoder, batch.with_targets(hidden=hidden, original=batch.tokens))
    assert clues[0].tolist() == [1, 2, 1, 1, 2]
    assert clues[1][:, [0, SIZES.hidden]].tolist() == [[0, 3], [0, 3], [3, 5], [7, 10], [7, 10]]


def test_rcd_gives_only_real_regions_of_strangers_and_no_other_sign():
    rcd, batch = task("rcd"), random_batch(LENGTHS, regions=36)
    batch = replace(batch, patients=torch.tensor([0, 0, 0, 0, 0, 1, 2]))
    prepared = rcd.prepare(batch, rng())
    foreign = prepared.targets["foreign"]
    assert foreign.sum(1).tolist() == [5] * 7
    assert prepared.boxes.equal(batch.boxes)
    for sample, region in np.ndindex(7, 36):
        [owner] = (batch.regions[:, region] == prepared.regions[sample, region]).all(1).nonzero()
        assert batch.patients[owner] != batch.patients[sample] if foreign[sample, region] else owner == sample
    assert prepared.tokens.equal(batch.tokens)
    by_place = rcd.prepare(random_batch([9] * 600, regions=36), rng()).targets["foreign"].float().mean(0)
    assert by_place.tolist() == pytest.approx([5 / 36] * 36, abs=0.05)
    assert not rcd.prepare(replace(batch, patients=batch.patients * 0), rng()).targets["foreign"].any()


def test_mrc_sees_neither_the_class_nor_the_features_nor_a_near_copy():
    mrc, batch = task("mrc"), random_batch(LENGTHS, regions=36)
    boxes = batch.boxes.view(7, 36, 2, 2).sort(dim=2).values.flatten(2)
    boxes[:, 18:] = boxes[:, :18] * 1.001
    batch = replace(batch, boxes=boxes)
    prepared = mrc.prepare(batch, rng())
    hidden = prepared.targets["hidden"]
    alike = torch.stack([(box_iou(own, own[h]) > 0.7).any(1) for own, h in zip(boxes, hidden, strict=True)])
    assert (prepared.regions == 0).all(2).equal(alike)
    assert alike.sum() > hidden.sum() == 35
    other = replace(batch, regions=batch.regions + alike[..., None], region_classes=3 - batch.region_classes)
    assert_blind(mrc, prepared, mrc.prepare(other, rng()))


@pytest.mark.parametrize("kind", ENCODERS.values())
def test_itc_encodes_each_side_blind_to_the_other(kind):
    encoder, batch = kind(SIZES, 0.0), random_batch(LENGTHS)
    other = random_batch([n + 1 for n in LENGTHS], seed=1)
    mixed = replace(batch, regions=other.regions, boxes=other.boxes)
    assert text_vectors(encoder, mixed).equal(text_vectors(encoder, batch))
    assert image_vectors(encoder, mixed).equal(image_vectors(encoder, other))
    assert not image_vectors(encoder, mixed).equal(image_vectors(encoder, batch))


def test_itc_is_clips_loss_without_the_false_negatives():
    itc, encoder = task("itc", word_dropout=0.0, region_dropout=0.0), JointEncoder(SIZES, 0.0)
    batch = replace(random_batch(LENGTHS), patients=torch.tensor([0, 0, 1, 2, 3, 4, 5]))

    def mean_output(alone, skipped):
        return encoder(alone, torch.arange(skipped, len(alone.sample_of_each_row()))).mean(0)

    samples = [batch.part(torch.tensor([n])) for n in range(len(batch))]
    images = normalize(torch.stack([mean_output(own.without_text(), 2) for own in samples]))
    logits = images @ normalize(torch.stack([mean_output(own.without_image(), 0) for own in samples])).T / 0.2
    logits[0, 1] = logits[1, 0] = -torch.inf
    expected = (cross_entropy(logits, torch.arange(7)) + cross_entropy(logits.T, torch.arange(7))) / 2
    loss = itc.loss(encoder, itc.prepare(batch, rng()))
    assert loss.total.item() / loss.count == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("kind", ENCODERS.values())
@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_batch_in_parts_gives_the_loss_and_gradients_of_the_whole(name, kind):
    def outcome(parts):
        objective, encoder, sizes = task(name), kind(SIZES, 0.0), []
        encoder.batch_parts = parts
        encoder.text.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
        total = objective.loss(encoder, objective.prepare(random_batch(LENGTHS), rng())).total
        total.backward()
        assert max(sizes) == -(-len(LENGTHS) // parts)
        return total, {
            n: torch.zeros_like(p) if p.grad is None else p.grad for n, p in encoder.named_parameters()
        }

    torch.testing.assert_close(outcome(3), outcome(1), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [*OBJECTIVES.values(), *ENCODERS.values()])
def test_our_own_pass_the_check_of_plug_ins(kind):
    assert check(Component(kind)) is None
