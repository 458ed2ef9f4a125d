"""Text to BERT's tokens."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from radpair.core.errors import RadpairError, first_line
from radpair.core.hashing import hash_file
from radpair.core.hub import find_model
from radpair.core.settings import Section

_VOCABULARIES = ("tokenizer.json", "vocab.txt")
_OPTIONS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_TEXTS_AT_ONCE = 4096
_CHARACTERS_PER_TOKEN = 200  # beyond any real token, so that a huge cell can be cut before it is tokenized


class TextSettings(Section):
    start: str
    tokenizer: str = ""  # the start's own
    max_tokens: Annotated[int, Field(ge=3)] = 125


class Tokenizer:
    def __init__(self, name: str) -> None:
        self.files = find_model(name, "model.tokenizer", _VOCABULARIES, beside=_VOCABULARIES + _OPTIONS)
        folder = self.files.file.parent
        present = [file for file in _VOCABULARIES + _OPTIONS if (folder / file).is_file()]
        self.identity = {file: hash_file(folder / file) for file in present}

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import BertTokenizer  # slow to import

        try:
            return BertTokenizer.from_pretrained(self.files.file.parent)
        except Exception as error:  # the tokenizers library raises plain Exception
            raise RadpairError(
                f'The tokenizer of "{self.files.name}" did not load: {first_line(error)}.\n'
                "Name a BERT tokenizer with --set model.tokenizer=NAME."
            ) from error

    @property
    def size(self) -> int:
        return len(self._tokenizer)

    @property
    def mask_token(self) -> int:
        return self._tokenizer.mask_token_id

    @cached_property
    def continuing(self) -> NDArray[np.bool_]:
        """Whether each token of the vocabulary goes on with a word."""
        tokens = self._tokenizer.convert_ids_to_tokens(range(self.size))
        return np.array([str(token).startswith("##") for token in tokens])

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for file in self.identity:
            shutil.copyfile(self.files.file.with_name(file), folder / file)

    def count(self, texts: Sequence[str]) -> list[int]:
        """Each text's tokens, with none cut or added."""
        counts: list[int] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = texts[start : start + _TEXTS_AT_ONCE]
            encoded = self._tokenizer(
                chunk, add_special_tokens=False, split_special_tokens=True, verbose=False
            )
            counts += map(len, encoded["input_ids"])
        return counts

    def truncate_texts(self, texts: Sequence[str], max_tokens: int) -> list[str]:
        """Each text up to the last character that `encode` keeps. A text that fits is unchanged."""
        kept_count, truncated = max_tokens - 2, []  # without [CLS] and [SEP]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = texts[start : start + _TEXTS_AT_ONCE]
            offsets = self._tokenizer(
                [text[: max_tokens * _CHARACTERS_PER_TOKEN] for text in chunk],
                add_special_tokens=False,
                truncation=True,
                max_length=kept_count + 1,
                split_special_tokens=True,
                return_offsets_mapping=True,
            )["offset_mapping"]
            truncated += [
                text[
                    : spans[kept_count - 1][1]
                    if len(spans) > kept_count
                    else max_tokens * _CHARACTERS_PER_TOKEN
                ]
                for text, spans in zip(chunk, offsets, strict=True)
            ]
        return truncated

    def encode(self, texts: Sequence[str], max_tokens: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """A row of `max_tokens` per text, filled up with zeros, and each text's real length."""
        tokens = np.zeros((len(texts), max_tokens), dtype=np.int32)
        lengths = np.zeros(len(texts), dtype=np.int64)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = [
                text[: max_tokens * _CHARACTERS_PER_TOKEN] for text in texts[start : start + _TEXTS_AT_ONCE]
            ]
            # A report that spells "[MASK]" or "[SEP]" means those letters.
            encoded = self._tokenizer(
                chunk, truncation=True, max_length=max_tokens, split_special_tokens=True
            )
            for row, ids in enumerate(encoded["input_ids"], start):
                tokens[row, : len(ids)], lengths[row] = ids, len(ids)
        return tokens, lengths
