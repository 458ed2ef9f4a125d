import json
import math
import shutil

import pandas as pd
import pytest
import torch
from legacy_checkpoints import copy_as_legacy
from transformers import GPT2Model

from radpair import RadpairError
from radpair.studies.captions.expectation import Expectation
from radpair.studies.captions.generator.beams import Beams
from radpair.studies.captions.generator.lexicon import Lexicon
from radpair.studies.captions.generator.modality import MODALITIES, NONE, modality_of, to_name
from radpair.studies.captions.generator.pretrained import Pretrained
from radpair.studies.captions.generator.search import Search, SearchSettings
from radpair.studies.captions.generator.token_statistics import TokenStatistics
from radpair.studies.captions.generator.usage import Usage
from radpair.studies.captions.sentences import Candidates, best_margin
from radpair.studies.captions.vocabulary import Vocabulary, labels_of

CAPTIONS = [
    "Axial CT of the chest shows a mass (arrow) in the left lung.",
    "Axial MRI of the brain shows a cyst, 3.5 mm wide. The rest is normal.",
]
ROWS = pd.DataFrame([(text, name) for text in CAPTIONS for name in "abc"], columns=["text", "patient"])
LEXICON = Lexicon.of(ROWS)


@pytest.fixture
def generator(tiny_gpt2):
    torch.manual_seed(0)
    with torch.no_grad():
        yield Pretrained.find(str(tiny_gpt2), None, 96).generator(LEXICON, features=4, concepts=2).eval()


def test_captions_survive_the_lexicon():
    assert [LEXICON.decode(LEXICON.encode(text.upper().rstrip("."))[1:-1]) for text in CAPTIONS] == CAPTIONS


def test_marks_stay_in_their_words():
    text = "Le\u0301sion \u092f\u0915\u0943\u0924."
    lexicon = Lexicon.of(pd.DataFrame({"text": text, "patient": list("abc")}))
    assert lexicon.decode(lexicon.encode(text)[1:-1]) == text
    assert labels_of(text) == text.lower()[:-1].split()


def test_the_blocks_are_gpt2s(generator, tiny_gpt2):
    reference = GPT2Model.from_pretrained(tiny_gpt2).eval()
    captions = [torch.tensor(LEXICON.encode(text)) for text in CAPTIONS]
    states = [reference(inputs_embeds=generator.words(c)[None]).last_hidden_state[0] for c in captions]
    logits = generator.read(torch.zeros(2, 32), torch.cat(captions), torch.tensor(list(map(len, captions))))
    torch.testing.assert_close(logits, generator.next_word(torch.cat(states)), atol=1e-4, rtol=0)


def test_beams_that_swap_places_see_only_their_own_past(generator):
    seen = torch.randn(2, 32)
    beams = Beams(generator, seen, width=3, steps=6)
    for _ in range(5):
        beams.next_tokens()
        beams.extend(torch.randint(3, (6,)) + torch.tensor([0, 0, 0, 3, 3, 3]), torch.randint(20, (6,)))
    whole = generator.read(seen.repeat_interleave(3, 0), beams.written.flatten(), torch.full((6,), 6))
    torch.testing.assert_close(beams.next_tokens(), whole[5::6].log_softmax(1), atol=1e-4, rtol=0)


def test_the_search_keeps_its_rules_even_with_a_generator_that_knows_nothing(generator):
    generator.next_word.weight.mul_(0.2)
    generator.next_word.bias[2] = 2
    vocabulary = Vocabulary.of(ROWS, 99, repeats=True)
    chances = torch.rand(12, len(vocabulary.names)) / 2
    expectation = Expectation(
        chances, torch.zeros(12, 1).long(), torch.ones(12, 1), torch.full((12, 1), 12.0)
    )
    search = Search(
        generator,
        Usage(LEXICON, vocabulary, TokenStatistics.from_captions(LEXICON, CAPTIONS)),
        SearchSettings(beams=4),
    )
    wanted = torch.tensor([MODALITIES.index(name) for name in ("ct", "mr")] * 6)
    for found, modality, own in zip(
        search(torch.randn(12, 32), expectation, wanted), wanted, chances, strict=True
    ):
        text, triples = (
            LEXICON.decode(found.tokens),
            list(zip(*(found.tokens[n:] for n in range(3)), strict=False)),
        )
        assert (text[-1], text.count("("), len(set(triples))) == (".", text.count(")"), len(triples))
        assert {modality_of(word) for word in text.split()} - {NONE} == {int(modality)}
        labels = labels_of(text)
        hits = sum(float(own[vocabulary.names.index(name)]) for name in labels if name in vocabulary.names)
        assert found.expected == pytest.approx(2 * hits / (12 + len(labels)), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PET/CT shows uptake", "nuclear"),
        ("CT angiography", "ct"),
        ("Coronary angiogram", "angiography"),
        ("Axial T2-weighted image", "mr"),
        ("Chest X-ray of a T2 fracture", "x-ray"),
        ("A competent valve, in fact", None),
    ],
)
def test_modalities(text, expected):
    assert modality_of(text) == (MODALITIES.index(expected) if expected else NONE)


@pytest.mark.parametrize(
    ("modality", "start", "allowed"),
    [
        ("nuclear", "Positron emission", {"tomography", "positron"}),
        ("ct", "CT", {"ct", "tomography", "angiography"}),
        ("ct", "CT of", set()),
        ("ct", "The", {"ct", "tomography"}),
    ],
)
def test_a_name_may_be_completed_but_not_given_twice(generator, modality, start, allowed):
    texts = ["Positron emission tomography of the lung of a man", "CT angiography", "The radiograph"]
    rows = pd.DataFrame([(text, name) for text in texts for name in "abc"], columns=["text", "patient"])
    lexicon = Lexicon.of(rows)
    usage = Usage(
        lexicon, Vocabulary.of(rows, 99, repeats=True), TokenStatistics.from_captions(lexicon, texts)
    )
    written, wanted = torch.tensor([lexicon.encode(start)[:-2]]), torch.tensor([[MODALITIES.index(modality)]])
    may = Search(generator, usage, SearchSettings())._may_name(written, wanted)[0]
    assert {lexicon.tokens[token].lower() for token in usage.naming[may]} == allowed


def test_a_modality_is_named_only_where_captions_often_name_one():
    chances = torch.tensor([[0, 0.1, 0.2, 0, 0, 0], [0, 0.04, 0, 0, 0, 0.04]])
    assert to_name(chances).tolist() == [MODALITIES.index("ct"), NONE]


def test_words_clash_by_how_seldom_they_meet():
    rows = pd.DataFrame(
        {"text": ["the kidney kidney", "the ventricle"] * 10, "patient": list(map(str, range(20)))}
    )
    lexicon = Lexicon.of(rows)
    usage = Usage(
        lexicon,
        Vocabulary.of(rows, 9, repeats=True),
        TokenStatistics.from_captions(lexicon, rows["text"].tolist()),
    )
    written, tried = (
        torch.tensor([lexicon.encode(text)[1:-2]]) for text in ("the kidney", "the kidney ventricle")
    )
    # By chance 10 x 10 / 20 captions would have both, and none has.
    assert usage.clash(written, tried)[0].tolist() == pytest.approx([0, 0, math.log(5.5 / 0.5) - 0.5])


def test_the_margin_keeps_whichever_candidates_do_better():
    pairs = [Candidates("a", "b", 0.03), Candidates("a", "b", 0.005), Candidates("", "b", math.inf)]
    for true in (["a", "a", "b"], ["b", "a", "b"], ["b", "b", "b"]):
        assert [pair.chosen(best_margin(pairs, true)) for pair in pairs] == true


def test_legacy_checkpoint_gives_the_same_generator(generator, tiny_gpt2, tmp_path):
    pretrained = Pretrained.find(str(copy_as_legacy(tiny_gpt2, tmp_path / "legacy")), None, 96)
    blocks = pretrained.generator(LEXICON, features=4, concepts=2).blocks
    torch.testing.assert_close(blocks.state_dict(), generator.blocks.state_dict(), atol=0, rtol=0)


def test_a_model_that_is_not_gpt2_is_refused(tiny_gpt2, tmp_path):
    with pytest.raises(RadpairError, match="it has 2 layers"):
        Pretrained.find(str(tiny_gpt2), 3, 96)
    config = shutil.copytree(tiny_gpt2, tmp_path / "other") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"activation_function": "relu"}))
    with pytest.raises(RadpairError, match="not GPT-2's"):
        Pretrained.find(str(config.parent), None, 96)
