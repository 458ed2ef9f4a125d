import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from browser import faults
from support import blotches, edited_copy
from transformers import BertTokenizer

import radpair
from radpair import RadpairError


def write_table(folder, rows, header="id,patient,split,image,text,mass"):
    folder.mkdir(exist_ok=True)
    (folder / "pairs.csv").write_text("\n".join([header, *rows]))
    return folder


def test_word_statistics_by_hand(tmp_path):
    write_table(tmp_path, ["a,The mass; the MASS. 12 x-ray,1,1", "b,No T2 mass,0,1"], "image,text,x,y")
    found = radpair.inspect(tmp_path, text_only=True, columns={"patient": "none"})
    every, content = found.text.with_stop_words, found.text.without_stop_words
    assert every.commonest == {"mass": 3, "the": 2, "no": 1, "t2": 1, "x-ray": 1}
    assert (every.type_token_ratio, content.type_token_ratio) == (5 / 8, 3 / 5)
    assert (found.text.length.pairs, found.labels_per_image.mean) == ({3: 1, 5: 1}, 1.5)
    assert "too few for a study" in found.split_problem


def test_token_lengths_are_the_tokenizers(chests, tmp_path):
    data = edited_copy(chests, tmp_path, lambda t: t.assign(text=t["text"] + " [SEP] Œdème,(3.5cm) 肺炎"))
    tokens = radpair.inspect(data, text_only=True, settings={"model.max_tokens": 40}).text.tokens
    tokenizer = BertTokenizer.from_pretrained("google/bert_uncased_L-2_H-128_A-2")
    encoded = tokenizer(pd.read_csv(data / "pairs.csv")["text"].tolist(), split_special_tokens=True)
    lengths = pd.Series(map(len, encoded["input_ids"]))
    assert tokens.length.pairs == lengths.value_counts().to_dict()
    assert 0 < tokens.truncated == (lengths > 40).mean() < 1


def test_it_works_with_no_tokenizer_to_be_had(chests, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [Path(sys.executable).with_name("radpair"), "inspect", chests, "--text-only"]
    assert "Tokens were not counted" in subprocess.check_output(command, env=offline, text=True)


@pytest.fixture
def leaky(tmp_path):
    for n in range(40):
        blotches(n).save(tmp_path / f"{n}.png")
    blotches(0).save(tmp_path / "39.png")
    blotches(1, side=100).save(tmp_path / "38.png", "JPEG")
    blotches(2, side=90).save(tmp_path / "outside.jpg")
    write_table(tmp_path / "other", ["x,P5,../outside.jpg,x,1"], "id,patient,image,text,mass")
    rows = [
        f"r{n},p{n},{'train' if n < 30 else 'test'},{n}.png,<script>{n}</script> $x^$,{n % 2}"
        for n in range(40)
    ]
    return write_table(tmp_path, rows)


def test_the_audit_finds_planted_leaks(leaky):
    found = radpair.inspect(leaky, external=leaky / "other")
    assert [(leak.kind, leak.first, leak.second, leak.count, leak.example) for leak in found.audit.leaks] == [
        ("identical images", "train", "test", 1, ("r0", "r39")),
        ("near-identical images", "train", "test", 1, ("r1", "r38")),
        ("patients", "train", "other", 1, ("r5", "x")),
        ("near-identical images", "train", "other", 1, ("r2", "x")),
    ]
    assert (found.rows, found.samples, found.excluded) == (40, 38, {"image also in another split": 2})
    afresh = radpair.inspect(leaky, columns={"ignore": "split"})
    assert (afresh.samples, afresh.audit.leaks) == (40, [])
    assert (afresh.audit.identical_images, afresh.audit.near_identical_images) == (1, 1)


def test_a_patient_in_two_given_splits_is_reported_not_raised(leaky):
    (leaky / "pairs.csv").write_text((leaky / "pairs.csv").read_text().replace("p35", "p3"))
    found = radpair.inspect(leaky, text_only=True)
    assert [(leak.kind, leak.example) for leak in found.audit.leaks] == [("patients", ("r3", "r35"))]
    assert "That would leak" in found.split_problem


def test_a_study_has_the_splits_that_inspect_shows_and_keeps_copies_together(leaky, tiny, no_figures):
    columns = {"ignore": "split"}
    settings = tiny | {"scenarios": ["general"], "seeds": 1, "external_patients": "different"}
    rows = [f"x{n},../{name},x,{n % 2}" for n, name in enumerate(["outside.jpg", "new0.png", "new1.png"])]
    write_table(leaky / "other", rows, "id,image,text,mass")
    for n in range(2):
        blotches(100 + n).save(leaky / f"new{n}.png")
    result = radpair.study(leaky, leaky / "out", external=leaky / "other", settings=settings, columns=columns)
    splits = pd.read_csv(leaky / "out/splits.csv", index_col="id")["split"]
    assert (splits["r0"], splits["r1"]) == (splits["r39"], splits["r38"])
    shown = radpair.inspect(leaky, columns=columns).splits
    assert {name: vars(counts) for name, counts in shown.items()} == result.manifest["data"]["internal"][
        "splits"
    ]
    assert splits["r2"] in {"pretrain", "finetune"}
    assert result.manifest["data"]["external"]["other"]["excluded"] == {"image also in the training data": 1}


def test_the_page_says_what_it_holds_and_keeps_text_as_text(leaky):
    for _ in range(2):
        radpair.inspect(leaky, external=leaky / "other", out=leaky / "page.html")
    page = (leaky / "page.html").read_text()
    assert "This page holds your data" in page
    assert ("<script" in page, "&lt;script&gt;" in page) == (False, True)
    assert page.count("data:image/jpeg") == 12 + 2 * 3
    with pytest.raises(RadpairError, match="not a page that inspect wrote"):
        radpair.inspect(leaky, out=leaky / "pairs.csv")
    assert faults(leaky / "page.html") == []
