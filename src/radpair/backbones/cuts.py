"""Cuts any network in two: a frozen front, whose output can be stored, and the last layers, which train.

A cut is a module whose input is all that the rest of the network sees of the image. The autograd graph shows
which modules those are, so no architecture needs code of its own. A layer lies between two cuts: a residual
block, or a convolution or dense layer outside any.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def find_cuts(network: nn.Module, image: Tensor) -> list[tuple[nn.Module, list[nn.Parameter]]]:
    """Each layer's first module, with the parameters from there on. The last layer comes first."""
    entries: dict[nn.Module, Any] = {}

    def mark(module: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if module in entries or not (arguments and isinstance(arguments[0], Tensor)):
            entries[module] = None  # it runs twice, or gets its input by name
            return None
        own = arguments[0].clone()
        entries[module] = own.grad_fn
        return (own, *arguments[1:])

    hooks = [module.register_forward_pre_hook(mark) for module in network.modules() if module is not network]
    image = image.clone().requires_grad_()
    with torch.enable_grad():
        output = network.requires_grad_()(image)
    network.requires_grad_(False)
    for hook in hooks:
        hook.remove()

    cuts = {}
    for module, entry in entries.items():
        leaves = _leaves(output.grad_fn, without=entry) if entry else {id(image)}
        after = [parameter for parameter in network.parameters() if id(parameter) in leaves]
        weights = sum(parameter.ndim > 1 for parameter in after)
        if id(image) not in leaves and weights:
            cuts[weights] = module, after  # of cuts with only norms between them, the latest
    return [cuts[weights] for weights in sorted(cuts)]


def _leaves(output: Any, without: Any) -> set[int]:
    """The ids of the tensors that the output depends on by other ways than through one node."""
    seen, waiting = {without, None}, [output]
    leaves = set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                leaves.add(id(node.variable))
    return leaves


class _Reached(Exception):
    def __init__(self, activations: Tensor) -> None:
        self.activations = activations


class Cut:
    """Several threads may use it at once."""

    def __init__(self, network: Callable[[Tensor], Tensor], module: nn.Module) -> None:
        self._network = network
        self._thread = threading.local()
        module.register_forward_pre_hook(self._at_the_cut)

    def front(self, images: Tensor) -> Tensor:
        self._thread.activations = None
        try:
            self._network(images)
        except _Reached as reached:
            return reached.activations
        raise AssertionError("the network passed its cut by")

    def back(self, activations: Tensor, one_image: Tensor) -> Tensor:
        """The network's own code leads to the cut, with one image that is then thrown away."""
        self._thread.activations = activations
        return self._network(one_image)

    def _at_the_cut(self, _: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if self._thread.activations is None:
            raise _Reached(arguments[0])
        return (self._thread.activations, *arguments[1:])
