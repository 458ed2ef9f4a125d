"""Only a model's dense layers in bf16. Autocast would also round its attention, for little more speed."""

from torch import Tensor, nn
from torch.nn.functional import linear


def multiply_in_bf16(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            model.set_submodule(name, _Linear(layer))


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach().bfloat16()
        self.bias = 0.0 if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs.bfloat16(), self.weight).float().add_(self.bias)
