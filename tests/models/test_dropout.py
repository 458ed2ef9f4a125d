import pytest
import torch

from radpair.models.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_drops_its_share_everywhere_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = torch.ones(200_001, 4, requires_grad=True)
    dropped = Dropout(rate)(values)
    # Four neighbours share one random number.
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.004)
    assert (dropped[:, :2] == 0).all(1).float().mean().item() == pytest.approx(rate**2, abs=0.003)
    assert dropped.max().item() == pytest.approx(1 / (1 - rate))
    dropped.sum().backward()
    assert values.grad.equal(dropped)


def test_follows_the_seed_and_rests_in_evaluation():
    dropout, values = Dropout(0.5), torch.ones(99)
    torch.manual_seed(1)
    first, second = dropout(values), dropout(values)
    torch.manual_seed(1)
    assert dropout(values).equal(first)
    assert not first.equal(second)
    assert dropout.eval()(values).equal(values)
