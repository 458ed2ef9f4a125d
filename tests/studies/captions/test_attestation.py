from collections import Counter
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from radpair.labelling.classifier import Output
from radpair.studies.captions.attestation import find_attested_passages, merge_patients
from radpair.studies.captions.attested_sentences import AttestedSentenceModel
from radpair.studies.captions.expectation import Expectation, WordMemory
from radpair.studies.captions.generator.lexicon import EDGE, Lexicon
from radpair.studies.captions.generator.modality import MODALITIES
from radpair.studies.captions.generator.phrases import Phrases
from radpair.studies.captions.generator.token_statistics import TokenStatistics
from radpair.studies.captions.generator.training import GeneratorTraining
from radpair.studies.captions.generator.usage import Usage
from radpair.studies.captions.pooling import pool_memory
from radpair.studies.captions.vocabulary import Vocabulary


def build_rows(shared, private=()):
    """Three patients have each `shared` caption, and one has three images for each `private` caption."""
    rows = [(text, patient) for text in shared for patient in "abc"]
    return pd.DataFrame(rows + [(text, "d") for text in private] * 3, columns=["text", "patient"])


@given(
    st.lists(
        st.tuples(st.lists(st.integers(5, 6), min_size=1, max_size=6), st.sampled_from("abcd")), min_size=1
    )
)
def test_attested_trigrams_match_a_direct_count(rows):
    encoded, patients = [[EDGE, *tokens, EDGE] for tokens, _ in rows], [patient for _, patient in rows]
    trigrams = [list(zip([EDGE, *tokens], tokens, tokens[1:], strict=False)) for tokens in encoded]
    uses = {(trigram, patient) for own, patient in zip(trigrams, patients, strict=True) for trigram in own}
    counts = Counter(trigram for trigram, _ in uses)
    phrases = Phrases(encoded, patients)
    for flags, own in zip(phrases.split_by_caption(phrases.find_attested(3)), trigrams, strict=True):
        assert flags.tolist() == [counts[trigram] >= 3 for trigram in own]


@pytest.mark.parametrize(
    ("shared", "private", "expected"),
    [
        (["a b c d", "e f"], "a b e f", "a b - - ."),
        (["a b c d e f", "e f g h i j"], "a b c d e f g h i j", "a b c d e f g - - - -"),
    ],
)
def test_generator_has_no_target_that_completes_one_patients_phrase(shared, private, expected):
    rows = build_rows(shared, [private])
    training = SimpleNamespace(
        lexicon=(lexicon := Lexicon.of(rows)),
        captions=rows["text"].tolist(),
        patients=rows["patient"].tolist(),
        settings=SimpleNamespace(max_tokens=96),
        images=None,
        _concepts=lambda: None,
    )
    targets = GeneratorTraining._build_examples(training).targets[-1][:-1]
    assert " ".join("-" if target < 0 else lexicon.tokens[target] for target in targets) == expected


@pytest.mark.parametrize(
    ("prefix", "expected"), [("", {"a", "c"}), ("a", {"b"}), ("a b", {"."}), ("c d", {"."})]
)
def test_search_may_use_only_attested_trigrams_that_reach_a_full_stop(prefix, expected):
    rows = build_rows(["a b", "c d"], ["a b c d", "d c"])
    dead_ends = pd.DataFrame({"text": ["b a c", "b a d", "b a b"], "patient": list("abc")})
    rows = pd.concat([rows, dead_ends])
    lexicon = Lexicon.of(rows)
    statistics = TokenStatistics.from_attested_phrases(
        lexicon, rows["text"].tolist(), rows["patient"].tolist()
    )
    usage = Usage(lexicon, Vocabulary.of(rows, 9, repeats=True), statistics)
    barred = usage.find_unattested(torch.tensor([lexicon.encode(prefix)[:-2]]))[0]
    barred[EDGE] = True  # as the search always does
    assert {
        token for token, is_barred in zip(lexicon.tokens, barred, strict=True) if not is_barred
    } == expected


def test_passages_are_the_runs_of_sentences_that_three_patients_share():
    rows = build_rows(["Clear. Normal.", "Stable."], ["Clear. Normal. Stable. Ann Lee."])
    passages = find_attested_passages(rows["text"].tolist(), rows["patient"].tolist())
    assert sorted(passages) == ["Clear.", "Clear. Normal.", "Normal.", "Stable."]
    assert find_attested_passages(["One.", "Two."], ["a", "b"]) == []


@pytest.mark.parametrize(
    ("passages", "expected"),
    [([], "mri cyst"), (["CT cyst."], "mri cyst"), (["MRI.", "MRI cyst."], "MRI cyst.")],
)
def test_bag_is_the_fallback_without_a_passage_of_the_modality(passages, expected):
    unused = dict.fromkeys(field.name for field in fields(AttestedSentenceModel))
    model = AttestedSentenceModel(
        **unused | {"names": ["mri", "cyst"], "positions": [0, 1], "captions": passages}
    )
    expectation = Expectation(torch.ones(1, 2), None, torch.ones(1, 1), torch.full((1, 1), 2.0))
    assert model._retrieve_captions(expectation, torch.tensor([MODALITIES.index("mr")]))[0] == [expected]


def test_copies_of_an_image_and_unidentified_views_of_a_report_count_as_one_patient():
    rows = pd.DataFrame(
        {"id": list("123456"), "patient": list("123abc"), "picture": [1, 2, 3, 4, 4, 5], "text": "Ann Lee"}
    )
    assert merge_patients(rows)["patient"].factorize()[0].tolist() == [0, 0, 0, 1, 1, 2]


def test_pooled_memory_does_not_depend_on_which_patient_of_a_group_has_a_word():
    vocabulary = Vocabulary.of(build_rows(["a b c d e f"]), 9, repeats=True)
    embeddings = torch.tensor([1.0, -1.0]).repeat_interleave(3)[:, None] + torch.linspace(0, 0.1, 24).view(
        6, 4
    )

    def pool_labels(captions):
        memory = WordMemory.remembering([Output(torch.zeros(0), embeddings)], captions, vocabulary)
        return pool_memory(memory, list("uvwxyz")).build_matrix(6).toarray()

    first = pool_labels(["a b", "a c", "a", "d e", "d", "f"])
    np.testing.assert_array_equal(first, pool_labels(["a", "a", "a b c", "d", "d f", "e"]))
    assert sorted(first.reshape(2, 3, 6).sum(1).tolist()) == [[0, 0, 0, 2, 1, 1], [3, 1, 1, 0, 0, 0]]
