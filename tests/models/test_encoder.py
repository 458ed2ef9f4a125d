from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SIZES, random_batch, tiny_config
from torch.nn.functional import layer_norm, linear
from transformers import BertModel, VisualBertConfig, VisualBertForPreTraining

from radpair.models.attention import Attention
from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.weight_import import encoder_sources, import_encoder

LENGTHS = [3, 40, 17, 9, 33, 16, 5, 27, 11, 12, 21]  # more than one group


def all_rows(batch):
    return torch.arange(len(batch.sample_of_each_row()))


def imported(folder, sizes=SIZES, dropout=0.0):
    encoder = JointEncoder(sizes, dropout)
    import_encoder(encoder, Checkpoint(str(folder)))
    return encoder


def scrambled(model, scale):
    """Biases and norms start at 0 and 1, which would hide a mix-up."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += scale * torch.randn_like(parameter)
    return model


def visual_embeds(encoder, batch):
    """The paper's formula, written out."""
    parts = [
        layer_norm(
            linear(x.float(), dense.weight, dense.bias), norm.weight.shape, norm.weight, norm.bias, 1e-12
        )
        for x, (dense, norm) in (
            (batch.regions, encoder.regions.features),
            (batch.boxes, encoder.regions.boxes),
        )
    ]
    return sum(parts) / 2


def check_parity(folder, config, sizes, batch, dropout, scale):
    torch.manual_seed(0)
    whole = scrambled(VisualBertForPreTraining(config), scale).eval()
    whole.save_pretrained(folder)
    theirs, ours = whole.visual_bert, imported(folder, sizes, dropout)
    scrambled(ours.regions.features, scale), scrambled(ours.regions.boxes, scale)

    reference = theirs(
        input_ids=batch.tokens,
        attention_mask=batch.token_mask.long(),
        visual_embeds=visual_embeds(ours, batch),
    )
    text, regions = reference.last_hidden_state.split([batch.tokens.shape[1], batch.regions.shape[1]], dim=1)
    expected = torch.cat([text[batch.token_mask], regions.flatten(0, 1), reference.pooler_output])
    direction = torch.randn_like(expected) / len(expected) ** 0.5
    (expected * direction).sum().backward()
    wanted = {name: weight.grad for name, weight in ours.named_parameters() if weight.grad is not None}
    for name, (sources, row) in encoder_sources(Checkpoint(str(folder))).items():
        gradient = torch.cat([theirs.get_parameter(source).grad for source in sources])
        wanted[name] = gradient if row is None else gradient[row]
    ours.zero_grad()

    actual = torch.cat([ours(batch, all_rows(batch)), ours.pooled(batch)])
    (actual * direction).sum().backward()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
    for name, weight in ours.named_parameters():
        assert wanted[name].abs().max() > 1e-3, name
        torch.testing.assert_close(
            weight.grad, wanted[name], atol=1e-4, rtol=0, msg=lambda m, n=name: f"{n}: {m}"
        )


# A rate too small to drop anything takes the CPU's training path through attention.
@pytest.mark.parametrize("dropout", [0.0, 1e-9])
def test_outputs_and_gradients_match_visualbert(tmp_path, dropout):
    config = tiny_config(VisualBertConfig, visual_embedding_dim=SIZES.region_width)
    check_parity(tmp_path, config, SIZES, random_batch(LENGTHS), dropout, scale=0.15)


def test_parity_at_the_shape_of_the_papers_checkpoint(tmp_path):
    shape = {
        "hidden": 768,
        "intermediate": 3072,
        "layers": 12,
        "heads": 12,
        "region": 1024,
        "region_width": 2048,
    }
    sizes = replace(SIZES, vocabulary=30522, positions=512, **shape)
    batch = random_batch([60, 7, 23], regions=36, sizes=sizes)
    check_parity(tmp_path, VisualBertConfig(visual_embedding_dim=2048), sizes, batch, 1e-9, scale=0.01)


def test_without_regions_it_is_bert(tiny_bert):
    batch = random_batch(LENGTHS, regions=0)
    expected = BertModel.from_pretrained(tiny_bert)(batch.tokens, batch.token_mask).last_hidden_state
    torch.testing.assert_close(imported(tiny_bert)(batch, all_rows(batch)), expected[batch.token_mask])


@given(st.lists(st.integers(2, 60), min_size=2, max_size=20), st.sampled_from([0, 1, 36]), st.data())
def test_a_sample_does_not_depend_on_its_batch_or_on_the_rows_kept(lengths, regions, data):
    torch.manual_seed(0)
    encoder, batch = scrambled(JointEncoder(SIZES, 0.1), 0.15).eval(), random_batch(lengths, regions)
    n = data.draw(st.integers(0, len(lengths) - 1))
    parts = {name: getattr(batch, name)[n : n + 1] for name in ("tokens", "lengths", "regions", "boxes")}
    alone = replace(batch, **parts)
    expected = encoder(alone, all_rows(alone))
    own_rows = (batch.sample_of_each_row() == n).nonzero().squeeze(1)
    torch.testing.assert_close(encoder(batch, all_rows(batch))[own_rows], expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(encoder(batch, own_rows.flip(0)), expected.flip(0), atol=1e-5, rtol=0)


def test_the_shortcut_for_one_query_holds_under_dropout(monkeypatch):
    encoder, batch = scrambled(JointEncoder(SIZES, 0.3), 0.15), random_batch(LENGTHS)
    torch.manual_seed(0)
    actual = encoder.pooled(batch)
    monkeypatch.setattr(Attention, "_one_query_each", Attention._many_queries)
    torch.manual_seed(0)
    torch.testing.assert_close(actual, encoder.pooled(batch), atol=1e-5, rtol=0)


def test_bf16_stays_close_to_fp32():
    torch.manual_seed(0)
    encoder, batch = scrambled(JointEncoder(SIZES, 0.0), 0.1), random_batch(LENGTHS)
    with torch.autocast("cpu", torch.bfloat16):
        rough = encoder(batch, all_rows(batch))
    assert rough.dtype == torch.bfloat16
    assert torch.cosine_similarity(rough.float(), encoder(batch, all_rows(batch))).min() > 0.999


def test_standardising_only_shifts_and_scales_the_first_layers_input():
    encoder, batch = JointEncoder(SIZES, 0.0), random_batch(LENGTHS, regions=36)
    raw = batch.regions * 9 + 20
    raw[..., 0] = 0  # a feature that is never active
    seen = []
    encoder.regions.features.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder.regions.standardise(raw)
    encoder.pooled(replace(batch, regions=raw))
    assert seen[0].mean(0).abs().max() < 1e-4
    assert seen[0].std(0).tolist() == pytest.approx([0, *[1 / 1.09] * 9], abs=0.01)
