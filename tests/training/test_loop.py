from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SIZES
from transformers import get_linear_schedule_with_warmup

from radpair.core.device import Compute
from radpair.models.encoder import JointEncoder
from radpair.objectives.base import Loss
from radpair.training.loop import Diverged, Trainer
from radpair.training.mixture import EVEN_DRAWS, Mixture
from radpair.training.optimiser import OptimiserSettings, TextOptimiserSettings, make_optimiser
from radpair.training.order import rows_at

SETTINGS = OptimiserSettings(batch=4, learning_rate=0.1, warmup=0.2)


class Numbers:
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def batch(self, rows):
        return torch.from_numpy(rows).float()


class Mean(torch.nn.Module):
    """Pulls the model's bias to the batch's mean, and notes what it saw in training."""

    def __init__(self, seen, name, poison=1.0):
        super().__init__()
        self.seen, self.name, self.poison = seen, name, poison

    def prepare(self, batch, rng):
        return batch

    def loss(self, model, batch):
        if self.training:
            self.seen.append((self.name, batch.tolist(), torch.rand(()).item()))
        factor = self.poison if self.training else 1
        return Loss(((model.bias - batch) ** 2).sum() * factor, len(batch), correct=(batch < 25).sum())


def train(names, steps=50, seed=0, poison=1.0, mixture=EVEN_DRAWS):
    seen, model = [], torch.nn.Linear(1, 1)
    torch.nn.init.zeros_(model.bias)
    tasks = {name: Mean(seen, name, poison) for name in names}
    trainer = Trainer(
        model, tasks, Numbers(10), SETTINGS, steps, seed, Compute(torch.device("cpu"), "fp32", 1), mixture
    )
    return model, seen, trainer.fit(Numbers(100), validations=2, advance=lambda _: None)


def test_it_updates_as_a_plain_adamw_loop_does():
    model, seen, _ = train("a")
    bias = torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.AdamW([bias], weight_decay=0)
    for step, (_, batch, _) in enumerate(seen):
        optimiser.param_groups[0]["lr"] = SETTINGS.rate_at(step, 50)
        optimiser.zero_grad()
        ((bias - torch.tensor(batch)) ** 2).mean().backward()
        optimiser.step()
    assert model.bias.item() == pytest.approx(bias.item(), rel=1e-5)


def test_tasks_are_drawn_evenly_and_do_not_move_the_batches_or_the_dropout():
    one, three = train("a", 600)[1], train("abc", 600)[1]
    assert [step[1:] for step in one] == [step[1:] for step in three]
    assert sorted(Counter(name for name, *_ in three).values()) == pytest.approx([200] * 3, abs=40)
    assert len({noise for *_, noise in one}) == 600
    assert [step[1] for step in train("a", 600, seed=1)[1]] != [step[1] for step in one]


def test_weights_are_the_odds_of_a_draw():
    seen = train("ab", 600, mixture=Mixture("draw", {"a": 3}))[1]
    assert Counter(name for name, *_ in seen)["a"] == pytest.approx(450, abs=35)


def test_a_summed_step_has_the_weighted_gradients_of_all_tasks_on_one_batch():
    seen, model, gradients = [], torch.nn.Linear(1, 1), []
    torch.nn.init.zeros_(model.bias)
    tasks, compute = {"a": Mean(seen, "a"), "b": Mean(seen, "b", 10)}, Compute(torch.device("cpu"), "fp32", 1)
    trainer = Trainer(model, tasks, Numbers(10), SETTINGS, 5, 0, compute, Mixture("sum", {"b": 0.5}))
    trainer.optimiser.register_step_pre_hook(lambda *_: gradients.append(model.bias.grad.item()))
    trainer.step(0)
    assert seen[0][1] == seen[1][1]
    assert gradients == [pytest.approx(-2 * np.mean(seen[0][1]) * (1 + 0.5 * 10))]


def test_the_log_has_exact_means_for_each_task():
    log = train("ab")[2]
    assert log[0] == (0, "a", "valid", np.mean(np.arange(100) ** 2), 0.25)
    assert {entry[:3] for entry in log if entry.step} == {
        (step, task, split) for step in (25, 50) for task in "ab" for split in ("train", "valid")
    }


def test_a_nan_loss_stops_a_long_run_early():
    with pytest.raises(Diverged, match="by step 100"):
        train("a", steps=10**6, poison=torch.nan)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 9))
def test_each_epoch_shows_every_example_once(size, batch, seed):
    batch = min(batch, size)
    rows = np.concatenate([rows_at(step, size, batch, seed) for step in range(size)])
    assert (np.sort(rows.reshape(batch, size)) == np.arange(size)).all()


def test_the_schedule_is_transformers_without_its_first_step_at_zero():
    reference = get_linear_schedule_with_warmup(torch.optim.SGD([torch.zeros(1)]), 11, 51).lr_lambdas[0]
    rates = [SETTINGS.rate_at(step, 50) for step in range(50)]
    assert rates == pytest.approx([0.1 * reference(step + 1) for step in range(50)])


def test_word_embeddings_have_their_own_rate_and_biases_do_not_decay():
    settings = TextOptimiserSettings(
        batch=4, learning_rate=0.1, warmup=0.0, word_rate_factor=10, weight_decay=0.5
    )
    encoder = JointEncoder(SIZES, 0.0)
    options = {
        id(weight): (group["factor"], group["weight_decay"])
        for group in make_optimiser(encoder, settings).param_groups
        for weight in group["params"]
    }
    weights = (encoder.text.words.weight, encoder.pooler.weight, encoder.pooler.bias)
    assert [options[id(weight)] for weight in weights] == [(10, 0.5), (1, 0.5), (1, 0)]
