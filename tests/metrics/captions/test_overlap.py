import math

import nltk.data
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider
from rouge_score.rouge_scorer import RougeScorer

from radpair.metrics.captions import wordnet
from radpair.metrics.captions.bleu import bleu1
from radpair.metrics.captions.cider import cider
from radpair.metrics.captions.cleaning import clean
from radpair.metrics.captions.rouge import rouge1

WORDS = [
    "the",
    "The",
    "left",
    "lung",
    "lungs",
    "CT",
    "x-ray",
    "2.5",
    "(T2)",
    "ödem",
    "肺",
    "a\u2019b",
    ".",
    "\n",
    "İ",
]
captions = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
pairs = st.lists(st.tuples(captions, captions.map("mass {}".format)), min_size=1, max_size=6)


def test_cleaning():
    assert clean("A 2.5-cm Mass (T12), ٣ µm — Ödem!") == "a numbernumbercm mass tnumber number µm — ödem"


@given(pairs)
def test_rouge_is_that_of_rouge_score(pairs):
    scorer = RougeScorer(["rouge1"], use_stemmer=False)
    expected = [scorer.score(clean(truth), clean(guess))["rouge1"].fmeasure for guess, truth in pairs]
    assert rouge1(*zip(*pairs, strict=True)) == pytest.approx(expected)


@given(pairs)
def test_cider_is_that_of_pycocoevalcap(pairs):
    predicted, true = zip(*pairs, strict=True)
    systems = [predicted, true, true[::-1]]
    for system, scores in zip(systems, cider(systems, true), strict=True):
        both = ({n: [clean(caption)] for n, caption in enumerate(side)} for side in (true, system))
        assert scores == pytest.approx(Cider().compute_score(*both)[1])


def test_bleu_by_hand():
    scores = bleu1(["The the the lung", "lung", "heart"], ["the left lung.", "the left lung", "lung"])
    assert scores == pytest.approx([2 / 4, math.exp(1 - 3), 0])


@pytest.mark.parametrize("metric", [rouge1, bleu1])
def test_only_two_captions_that_are_empty_before_cleaning_score_1(metric):
    assert metric(["", "", "lung", ".", "."], ["", "lung", "", "", "."]).tolist() == [1, 0, 0, 0, 0]


@pytest.fixture
def tiny_wordnet(tmp_path):
    """With one synset, and without lexnames, as in Debian."""
    folder = tmp_path / "corpora" / "wordnet"
    folder.mkdir(parents=True)
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"index.{part}", f"data.{part}", f"{part}.exc"):
            (folder / name).touch()
    (folder / "data.adj").write_text("  1 WordNet 9.9 Copyright\n")
    (folder / "data.noun").write_text("00000000 05 n 02 mass 0 lump 0 000 | a swelling\n")
    (folder / "index.noun").write_text("lump n 1 0 1 0 00000000\nmass n 1 0 1 0 00000000\n")
    return folder


@pytest.mark.parametrize("named", [True, False])
def test_meteor_by_hand(measured, tiny_wordnet, monkeypatch, named):
    monkeypatch.setattr(nltk.data, "path", [] if named else [str(tiny_wordnet.parents[1])])
    settings = {"metrics": "meteor"} | ({"meteor.wordnet": str(tiny_wordnet)} if named else {})
    result = measured({"a": ["Lump in lungs", "", "heart"]}, ["a mass in the lung.", "", "lung"], settings)
    precision, recall, chunks = 1, 3 / 5, 2  # a synonym, a word and a stem
    mean = precision * recall / (0.9 * precision + 0.1 * recall)
    assert result.by_image["meteor"]["a"] == pytest.approx([mean * (1 - 0.5 * (chunks / 3) ** 3), 1, 0])
    assert "WordNet 9.9" in result.how["meteor"]


@pytest.mark.skipif(not wordnet.SYSTEM_FOLDER.is_dir(), reason="wordnet-base is not installed")
def test_meteor_with_the_systems_wordnet(measured, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    result = measured({"a": ["big tumour"]}, ["big neoplasm"], {"metrics": "meteor"})
    assert result.by_image["meteor"]["a"] == pytest.approx([1 - 0.5 * (1 / 2) ** 3])


def test_without_wordnet_only_meteor_is_missing(measured, monkeypatch, tmp_path):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(wordnet, "SYSTEM_FOLDER", tmp_path / "absent")
    result = measured({"a": ["lung"]}, ["lung"], {"metrics": ["meteor", "rouge1"]})
    assert list(result.by_image) == ["rouge1"]
    assert "wordnet-base" in result.missing["meteor"]
