"""The generator's state while it extends several captions of each image, a token at a time."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from radpair.studies.captions.generator.lexicon import EDGE
from radpair.studies.captions.generator.network import Generator


class Beams:
    """An image's beams share one store of keys and values, and a mask says which are a beam's own. That
    spares copying them whenever one beam takes another's place."""

    def __init__(self, generator: Generator, seen: Tensor, width: int, steps: int) -> None:
        self.written = torch.full((len(seen) * width, 1), EDGE)  # image by image
        self._generator, self._seen, self._width = generator, seen.repeat_interleave(width, 0), width
        shape = generator.shape
        sizes = shape.layers, 2, len(seen), shape.heads, steps * width, shape.width // shape.heads
        self._stored = seen.new_empty(sizes)
        self._itself = torch.eye(width, dtype=torch.bool, device=seen.device).repeat(len(seen), 1)
        self._own = self._itself

    def next_tokens(self) -> Tensor:
        """Their log-probabilities for each beam, on the CPU."""
        tokens = self.written[:, -1].to(self._seen.device)
        places = torch.full_like(tokens, self.written.shape[1] - 1)
        return self._generator(self._seen, tokens, places, self._attend).log_softmax(1).cpu()

    def extend(self, parents: Tensor, tokens: Tensor) -> None:
        self.written = torch.cat([self.written[parents], tokens[:, None]], dim=1)
        self._own = torch.cat([self._own[parents.to(self._own.device)], self._itself], dim=1)

    def _attend(self, layer: int, projected: Tensor) -> Tensor:
        by_image = projected.unflatten(0, (-1, self._width)).permute(2, 0, 3, 1, 4)
        stored = self._stored[layer, ..., : self._own.shape[1], :]
        stored[..., -self._width :, :] = by_image[1:]
        mask = self._own.unflatten(0, (-1, 1, self._width))
        return (
            scaled_dot_product_attention(by_image[0], stored[0], stored[1], mask)
            .transpose(1, 2)
            .flatten(0, 1)
        )
