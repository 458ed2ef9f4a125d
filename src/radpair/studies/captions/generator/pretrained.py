"""Starts a generator from a checkpoint of GPT-2's architecture."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from tokenizers import Tokenizer

from radpair.core.errors import RadpairError, first_line
from radpair.core.hashing import hash_file, hash_value
from radpair.core.hub import CONFIG, ModelFiles, find_model, find_weights
from radpair.core.weights import load_weights
from radpair.studies.captions.generator.lexicon import EDGE, UNKNOWN, Lexicon, spaced
from radpair.studies.captions.generator.network import Generator, Shape

SETTING = "generator.start"

_TOKENIZER = "tokenizer.json"
_SIZES = {
    "positions": "n_positions",
    "width": "n_embd",
    "heads": "n_head",
    "layers": "n_layer",
    "norm_eps": "layer_norm_epsilon",
}
_IN_A_BLOCK = {
    "attention_norm": "ln_1",
    "query_key_value": "attn.c_attn",
    "attention_output": "attn.c_proj",
    "feed_norm": "ln_2",
    "widen": "mlp.c_fc",
    "narrow": "mlp.c_proj",
}
_AS_IN_GPT2 = {
    "activation_function": "gelu_new",
    "n_inner": None,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}


@dataclass(frozen=True)
class Pretrained:
    files: ModelFiles
    config: dict[str, Any]
    tokenizer: Tokenizer

    @classmethod
    def find(cls, name: str, layers: int | None, positions: int) -> Pretrained:
        """Checks all that it can without the weights."""
        files = find_weights(name, SETTING)
        vocabulary = find_model(name, SETTING, [_TOKENIZER], []).file
        try:
            config = dict(json.loads(files.config.read_bytes()))
            if config["model_type"] != "gpt2" or any(config.get(k, v) != v for k, v in _AS_IN_GPT2.items()):
                raise ValueError("its architecture is not GPT-2's")
            if (layers or 0) > config["n_layer"] or positions > config["n_positions"]:
                raise ValueError(
                    f"it has {config['n_layer']} layers and {config['n_positions']} positions, which "
                    "generator.layers and generator.max_tokens must not pass"
                )
            tokenizer = Tokenizer.from_file(str(vocabulary))
        except RadpairError:
            raise
        except Exception as error:  # tokenizers has no error type of its own
            raise _unfit(name, error) from error
        return cls(
            files, config | {"n_layer": layers or config["n_layer"], "n_positions": positions}, tokenizer
        )

    @cached_property
    def identity(self) -> str:
        return hash_value([hash_file(self.files.file), hash_file(self.files.config), self.tokenizer.to_str()])

    def generator(self, lexicon: Lexicon, features: int, concepts: int) -> Generator:
        try:
            sizes = {ours: self.config[theirs] for ours, theirs in _SIZES.items()}
            shape = Shape(tokens=len(lexicon.tokens), features=features, concepts=concepts, **sizes)
            generator = Generator(shape)
            stored = {k.removeprefix("transformer."): v for k, v in load_weights(self.files.file).items()}
            generator.load_state_dict(generator.state_dict() | self._taken_from(stored, lexicon, shape))
        except Exception as error:  # a missing or misshapen tensor raises one of several types
            raise _unfit(self.files.name, error) from error
        return generator

    def _taken_from(
        self, stored: dict[str, torch.Tensor], lexicon: Lexicon, shape: Shape
    ) -> dict[str, torch.Tensor]:
        """A word starts as the mean of its pieces. GPT-2 foresees only the first, so as an output that one
        weighs more. GPT-2 stores its matrices transposed."""
        pieces = [
            self.tokenizer.encode(spaced(token), add_special_tokens=False).ids for token in lexicon.tokens
        ]
        pieces[EDGE] = [self.config["eos_token_id"]]
        pieces[UNKNOWN] = self.tokenizer.encode(" something", add_special_tokens=False).ids
        table = stored["wte.weight"].float()
        words = torch.stack([table[numbers].mean(0) for numbers in pieces])
        outputs = (words + table[[numbers[0] for numbers in pieces]]) / 2
        taken = {
            "words.weight": words,
            "positions.weight": stored["wpe.weight"][: shape.positions],
            "next_word.weight": outputs - outputs.mean(0),
            "next_word.bias": torch.zeros(shape.tokens),
        }
        for part in ("weight", "bias"):
            taken[f"norm.{part}"] = stored[f"ln_f.{part}"]
            for layer in range(shape.layers):
                for ours, theirs in _IN_A_BLOCK.items():
                    taken[f"blocks.{layer}.{ours}.{part}"] = stored[f"h.{layer}.{theirs}.{part}"].t()
        return taken


def _unfit(name: str, error: Exception) -> RadpairError:
    return RadpairError(
        f'The language model "{name}" cannot be used: {first_line(error)}.\n'
        f"{SETTING} must be a model such as distilgpt2, with its weights, {CONFIG} and {_TOKENIZER}."
    )
