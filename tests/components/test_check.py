import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import radpair
from radpair.plugin import JointEncoder, Loss, Objective, PredictionHead, RegionExtractor

EXAMPLE = Path(__file__).parents[2] / "examples/swapped_words.py"


class Sound(Objective):
    name = "sound"

    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.head = PredictionHead(sizes.hidden, 1)

    def prepare(self, batch, rng):
        return batch

    def loss(self, encoder, batch):
        return Loss(self.errors(encoder, batch).sum(), len(batch))

    def errors(self, encoder, batch):
        return (self.head(encoder.pooled(batch)) - 1).square()


class Cells(RegionExtractor):
    name, side = "cells", 8

    def __call__(self, pixels):
        return pixels.flatten(1, 2).float(), torch.zeros(len(pixels), 64, 4)


def in_place(_, batch, rng):
    batch.tokens[:, 1] = 103
    return batch


def mixing(self, batch, keep):
    rows = self.embed(batch).real
    return (rows + rows.mean(0))[keep]


def noisy_weights(self, settings, sizes):
    Sound.__init__(self, settings, sizes)
    self.head[0].bias.data += random.random()


FAULTS = {
    "shapes: prepare must return": (Sound, {"prepare": lambda *_: None}),
    "shapes: the total must be one": (Sound, {"loss": lambda s, e, b: Loss(s.errors(e, b), 1)}),
    "shapes: the count": (Sound, {"loss": lambda s, e, b: Loss(s.errors(e, b).sum(), 0)}),
    "gradients: none reaches the encoder": (Sound, {"errors": lambda s, e, b: s.head(e.pooled(b).detach())}),
    "gradients: none reaches head.0.weight": (Sound, {"errors": lambda s, e, b: e.pooled(b)}),
    "gradients: there are none": (Sound, {"errors": lambda s, e, b: e.pooled(b).detach()}),
    "gradients: the loss is nan": (Sound, {"errors": lambda s, e, b: e.pooled(b).log()}),
    "determinism: prepare changes": (Sound, {"prepare": in_place}),
    "determinism: prepare gives two": (Sound, {"prepare": lambda s, b, _: b.with_targets(x=torch.rand(10))}),
    "must return a number": (Sound, {"constant_loss": lambda *_: Loss(torch.ones(()), 1)}),
    "not a mask": (Sound, {"errors": lambda s, e, b: e(b, keep=b.word_mask)}),
    "fix the loss": (Sound, {"errors": lambda s, e, b: s.head(e.pooled(b)) * np.random.random()}),
    "fix its weights": (Sound, {"__init__": noisy_weights}),
    r"test_check.py, line \d+: RuntimeError": (Sound, {"errors": lambda s, e, b: s.head(b.boxes)}),
    "order of keep": (JointEncoder, {"encode": lambda s, b, keep: JointEncoder.encode(s, b, keep.sort()[0])}),
    "depend on its batch": (JointEncoder, {"encode": mixing}),
    "none reaches the regions": (JointEncoder, {"encode": lambda s, b, keep: s.embed(b).real[keep]}),
    "from 0 to 1": (
        Cells,
        {"__call__": lambda s, p: (torch.ones(len(p), 2, 3), torch.full((len(p), 2, 4), 8))},
    ),
    "must give classes": (Cells, {"classes": 3}),
    "two calls differ": (
        Cells,
        {"__call__": lambda s, p: (torch.rand(len(p), 2, 3), torch.ones(len(p), 2, 4))},
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named(message):
    base, changes = FAULTS[message]
    with pytest.raises(radpair.RadpairError, match=message):
        radpair.check_plugin(type("Faulty", (base,), {"name": "faulty", "__module__": __name__, **changes}))


@pytest.mark.parametrize("plugin", [Sound, Cells, EXAMPLE])
def test_a_sound_one_passes_and_moves_no_generator(plugin):
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    radpair.check_plugin(plugin)
    assert (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize("name", ["Deeper", "Patches"])
def test_the_plug_ins_in_the_docs_pass(name, tmp_path, capsys):
    blocks = re.findall(
        r"```python\n(.*?)```", (EXAMPLE.parents[1] / "docs/plugins.md").read_text(), re.DOTALL
    )
    (tmp_path / "pasted.py").write_text(next(block for block in blocks if f"class {name}" in block))
    radpair.check_plugin(tmp_path / "pasted.py")
    assert capsys.readouterr().err == f"The plug-in {name.lower()} passes.\n"
