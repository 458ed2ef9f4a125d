import pytest
import torch
from torch.nn.functional import cross_entropy

from radpair.objectives.cross_entropy import summed_cross_entropy


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_value_and_gradient_match_torch(dtype, tolerance):
    torch.manual_seed(0)
    truth, logits = torch.randint(50, (9,)), torch.randn(9, 50)
    logits[0, truth[0]] = 10  # nearly certain
    ours = logits.to(dtype).requires_grad_()
    theirs = ours.detach().double().requires_grad_()
    value, expected = (
        summed_cross_entropy(ours, truth[:, None]),
        cross_entropy(theirs, truth, reduction="sum"),
    )
    (value / 7).backward()
    (expected / 7).backward()
    assert value.item() == pytest.approx(expected.item(), rel=tolerance)
    torch.testing.assert_close(ours.grad.double(), theirs.grad, rtol=0, atol=tolerance / 7)
