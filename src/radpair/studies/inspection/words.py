"""Text lengths, and the word statistics of the IUST paper."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from radpair.core.hashing import hash_bytes
from radpair.core.memo import Memo
from radpair.datasets.pairs import Pairs
from radpair.models.tokenizer import Tokenizer
from radpair.studies.inspection.findings import Spread, Text, Tokens, Vocabulary

VERSION = 1  # raise it whenever the counts would change, since they are cached
COMMONEST = 10

# Starts with a letter or has one after its digits, so "t2", "3d" and "x-ray" are words and "12" is not.
_WORD = re.compile(r"\b\d*[^\W\d_][^\W_]*(?:['\u2019-][^\W_]+)*")
_SPECIAL_TOKENS = 2  # [CLS] and [SEP]
# English articles, pronouns, prepositions, conjunctions, auxiliaries and negations.
_STOP_WORDS = """a about above after again against all also am an and any are as at be because been before
    being below between both but by can could did do does during each either few for from further had has
    have having he her here his how i if in into is it its itself may me might more most must my neither no
    nor not of off on once only onto or other our out over own per same shall she should since so some such
    than that the their them then there these they this those through to too under until up upon us very via
    was we were what when where whether which while who whom whose why will with within without would you
    your"""


def spread_of(values: ArrayLike) -> Spread:
    numbers = np.asarray(values, dtype=np.int64)
    distinct, pairs = np.unique(numbers, return_counts=True)
    by_value = dict(zip(distinct.tolist(), pairs.tolist(), strict=True))
    return Spread(float(numbers.mean()), float(np.median(numbers)), min(by_value), max(by_value), by_value)


def describe_text(pairs: Pairs, tokenizer: Tokenizer | None, limit: int) -> Text:
    texts = pairs.table["text"].tolist()
    inputs = [VERSION, hash_bytes("\n".join(texts).encode(errors="replace"))]
    lengths = Memo("lengths", pairs.source).get(
        [inputs, tokenizer and tokenizer.identity], lambda: _lengths(texts, tokenizer)
    )
    counts = Memo("words", pairs.source).get(inputs, lambda: _count_words(texts))
    tokens = None
    if tokenizer:
        tokens = Tokens(limit, float((lengths["tokens"] > limit).mean()), spread_of(lengths["tokens"]))
    content = counts[~counts["word"].isin(_STOP_WORDS.split())]
    return Text(spread_of(lengths["words"]), tokens, _vocabulary(counts), _vocabulary(content))


def _pieces(texts: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct runs between spaces; and for each occurrence, which run it is and which text it is in.

    Neither a word nor a BERT token spans a space, so each run need be looked at only once.
    """
    split = pc.split_pattern(pa.array(texts, pa.large_string()), " ")
    encoded = pc.list_flatten(split).dictionary_encode()
    return (
        encoded.dictionary.to_pylist(),
        encoded.indices.to_numpy(),
        pc.list_parent_indices(split).to_numpy(),
    )


def _lengths(texts: list[str], tokenizer: Tokenizer | None) -> pd.DataFrame:
    runs, run, text = _pieces(texts)

    def totals(by_run: list[int]) -> np.ndarray:
        return np.bincount(text, np.array(by_run)[run], len(texts)).astype(np.int64)

    lengths = pd.DataFrame({"words": totals([len(_WORD.findall(piece)) for piece in runs])})
    return lengths.assign(tokens=totals(tokenizer.count(runs)) + _SPECIAL_TOKENS) if tokenizer else lengths


def _count_words(texts: list[str]) -> pd.DataFrame:
    runs, run, _ = _pieces(texts)
    counts: Counter[str] = Counter()
    for piece, times in zip(runs, np.bincount(run).tolist(), strict=True):
        for word in _WORD.findall(piece):
            counts[word.lower()] += times
    return pd.DataFrame(
        sorted(counts.items(), key=lambda item: (-item[1], item[0])), columns=["word", "count"]
    )


def _vocabulary(counts: pd.DataFrame) -> Vocabulary:
    total, top = int(counts["count"].sum()), counts.head(COMMONEST)
    commonest = dict(zip(top["word"].tolist(), top["count"].tolist(), strict=True))
    return Vocabulary(total, len(counts), len(counts) / total if total else None, commonest)
