"""BERTScore, with the values of the bert-score package."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoConfig, AutoTokenizer

from radpair.backbones.libraries import load_whole
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.hub import CONFIG, PICKLE, SAFETENSORS, find_model
from radpair.core.progress import progress
from radpair.metrics.captions.batching import Tokens, run_unpadded
from radpair.metrics.captions.bf16 import multiply_in_bf16
from radpair.metrics.captions.cleaning import both_empty, clean
from radpair.metrics.captions.model_names import layer_of, source_of
from radpair.metrics.captions.settings import BertScoreSettings
from radpair.metrics.captions.tokenizer import load_tokenizer

_SETTING = "bertscore.model"
_LONGEST = 512  # tokens
_HELD_TOKENS = 400_000  # of true captions at a time: 1.6 GB with DeBERTa-xlarge

Places = dict[Tokens, list[tuple[int, int]]]  # the systems and images of each predicted caption


class BertScore:
    def __init__(self, settings: BertScoreSettings, compute: Compute) -> None:
        self.settings, self.compute = settings, compute
        name, layer = source_of(settings.model), layer_of(settings)
        files = find_model(name, _SETTING, [SAFETENSORS, PICKLE], beside=[CONFIG])
        config = AutoConfig.from_pretrained(files.config.parent, trust_remote_code=False)
        if layer > config.num_hidden_layers:
            raise RadpairError(
                f"{name} has {config.num_hidden_layers} layers, not {layer}.\nLower bertscore.layer."
            )
        self.tokenizer = load_tokenizer(AutoTokenizer, name, _SETTING)
        self.ends = [self.tokenizer.cls_token_id, self.tokenizer.sep_token_id]
        if getattr(config, "is_encoder_decoder", False) or self.tokenizer("")["input_ids"] != self.ends:
            raise ValueError("it is not an encoder like BERT")
        self.longest = min(self.tokenizer.model_max_length, config.max_position_embeddings, _LONGEST)
        config.num_hidden_layers = layer
        self.model = load_whole(files.file, config).to(compute.device)
        # A GPU is fast enough in full precision, which is the contest's.
        self.precision = compute.precision if compute.device.type == "cpu" else "fp32"
        if self.precision == "bf16":
            multiply_in_bf16(self.model)

    def __call__(self, systems: Sequence[Sequence[str]], true: Sequence[str]) -> NDArray[np.float64]:
        """Systems x images. The true captions' vectors are held, and each prediction's only pass by."""
        truths, guesses = self._tokens(true), list(map(self._tokens, systems))
        weights = self._weights(truths)
        blocks = [({truths[n] for n in images}, _places(guesses, images)) for images in _blocks(truths)]
        scores = np.zeros((len(systems), len(true)))
        total = sum(len(text) for held, places in blocks for text in held | places.keys())
        with progress("BERTScore", total) as advance:

            def embedded(texts: set[Tokens]) -> Iterator[tuple[Tokens, tuple[Tensor, Tensor]]]:
                for text, vectors in run_unpadded(self._embed, texts, self.compute):
                    advance(len(text))
                    yield text, (vectors, weights[list(text)])

            for held, places in blocks:
                known = dict(embedded(held))
                for text, guess in chain(known.items(), embedded(places.keys() - held)):
                    for system, image in places.get(text, ()):
                        scores[system, image] = self._match(*guess, *known[truths[image]])
                known.clear()
        return np.where([both_empty(predicted, true) for predicted in systems], 1.0, scores)

    def _tokens(self, captions: Sequence[str]) -> list[Tokens]:
        texts = [clean(caption).strip() for caption in captions]
        return list(map(tuple, self.tokenizer(texts, truncation=True, max_length=self.longest)["input_ids"]))

    def _weights(self, truths: list[Tokens]) -> Tensor:
        """By token. The two ends weigh nothing, but other tokens may still be matched with them."""
        weights = torch.ones(len(self.tokenizer))
        if self.settings.idf:
            weights *= math.log(len(truths) + 1)
            for token, count in Counter(chain.from_iterable(map(set, truths))).items():
                weights[token] = math.log((len(truths) + 1) / (count + 1))
        weights[self.ends] = 0
        return weights

    def _embed(self, tokens: Tensor) -> Tensor:
        return normalize(self.model(input_ids=tokens).last_hidden_state, dim=-1)

    def _match(self, guess: Tensor, guess_weights: Tensor, truth: Tensor, truth_weights: Tensor) -> float:
        if min(len(guess), len(truth)) == len(self.ends) or not truth_weights.any():
            return 0.0
        cosines = guess @ truth.T
        recall = float(cosines.amax(0) @ truth_weights / truth_weights.sum())
        if self.settings.measure == "recall":
            return recall
        if not guess_weights.any():
            return 0.0
        precision = float(cosines.amax(1) @ guess_weights / guess_weights.sum())
        return 2 * precision * recall / (precision + recall)


def _blocks(truths: list[Tokens]) -> list[list[int]]:
    """Images whose true captions fit in memory together."""
    numbers = np.cumsum(list(map(len, truths))) // _HELD_TOKENS
    return [np.flatnonzero(numbers == number).tolist() for number in np.unique(numbers)]


def _places(guesses: list[list[Tokens]], images: list[int]) -> Places:
    places: Places = defaultdict(list)
    for system, texts in enumerate(guesses):
        for image in images:
            places[texts[image]].append((system, image))
    return places
