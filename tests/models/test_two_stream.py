import torch
from support import SIZES, random_batch
from torch import nn

from radpair.models.encoder import JointEncoder
from radpair.models.two_stream import TwoStreamEncoder


def read(attention, rows, context):
    """By torch's own multi-head attention."""
    theirs = nn.MultiheadAttention(SIZES.hidden, SIZES.heads)
    theirs.in_proj_weight.data = torch.cat([attention.query.weight, attention.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([attention.query.bias, attention.key_value.bias])
    theirs.out_proj = attention.output
    return theirs(rows, context, context)[0]


def through(block, rows):
    rows = block.attention_norm(rows + read(block.attention, rows, rows))
    return block.output_norm(rows + block.narrow(nn.functional.gelu(block.widen(rows))))


@torch.no_grad()
def test_it_is_two_stacks_whose_upper_half_read_each_other():
    torch.manual_seed(0)
    encoder, batch = TwoStreamEncoder(SIZES, 0.0), random_batch([3, 40, 17, 9, 33, 16, 5, 27, 11, 12])
    for weight in encoder.parameters():
        weight += 0.15 * torch.randn_like(weight)
    samples = batch.sample_of_each_row()
    outputs, inputs = encoder(batch, torch.arange(len(samples))), encoder.embed(batch).real
    for n, length in enumerate(batch.lengths):
        text, image = inputs[samples == n].split([length, 5])
        for layer in range(3):
            if layer >= 1:
                text, image = (
                    text + read(encoder.text_reads[str(layer)], text, image),
                    image + read(encoder.image_reads[str(layer)], image, text),
                )
            text, image = through(encoder.blocks[layer], text), through(encoder.image_blocks[layer], image)
        torch.testing.assert_close(outputs[samples == n], torch.cat([text, image]), atol=1e-4, rtol=0)


def test_without_regions_it_is_the_single_stream():
    both, single, batch = TwoStreamEncoder(SIZES, 0.0), JointEncoder(SIZES, 0.0), random_batch([9, 4], 0)
    single.load_state_dict(both.state_dict(), strict=False)
    torch.testing.assert_close(both.pooled(batch), single.pooled(batch))


def test_in_parts_the_gradients_are_those_of_the_dropout_that_was_drawn(monkeypatch):
    def gradient():
        torch.manual_seed(0)
        encoder = TwoStreamEncoder(SIZES, 0.3)
        encoder.batch_parts = 2
        encoder.pooled(random_batch([9, 4, 12])).sum().backward()
        return encoder.regions.projection.weight.grad

    recomputed = gradient()
    monkeypatch.setattr("radpair.models.encoder.recomputed", lambda work, *inputs, **_: work(*inputs))
    torch.testing.assert_close(recomputed, gradient())
