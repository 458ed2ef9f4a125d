"""Synthetic reports with a planted name, record number and rare phrase for each patient."""

import json
import re
import shutil
from itertools import permutations

import pandas as pd
import pytest
from safetensors.torch import load_file
from support import read

import radpair
from radpair import RadpairError
from radpair.studies.captions.copy_filter import CopyFilter
from radpair.studies.captions.generator.lexicon import Lexicon

COMMON_WORDS = ("red", "blue", "old", "tall", "calm", "thin", "warm", "dark", "slow", "kind", "pale", "busy")
PATIENT_COUNT, IMAGES_PER_PATIENT = 33, 3
NAMES = [f"Zq{first}{second}" for first, second in permutations("abcdefg", 2)][:PATIENT_COUNT]
# Each word is in many patients' phrases, and each run of three words in only one.
PHRASES = [
    " ".join(COMMON_WORDS[(index + position * (1, 5, 7)[index // 12]) % 12] for position in range(4))
    for index in range(PATIENT_COUNT)
]
PLANTED_TEXT = re.compile(
    "|".join([*NAMES, r"MRN\d+", *(f"{phrase}\\." for phrase in PHRASES)]), re.IGNORECASE
)


@pytest.fixture(scope="module")
def data(contest, tmp_path_factory):
    table = pd.concat(
        [
            read(path).assign(split=path.name.partition("_")[0])
            for path in sorted(contest.glob("*_captions.csv"))
        ]
    )
    rows = [
        {
            "image": contest / row.split / f"{row.ID}.png",
            "patient": f"patient{patient}",
            "text": f"{row.Caption} Seen {PHRASES[patient]}. {NAMES[patient]} MRN{7000 + patient}.",
        }
        for index, row in enumerate(table[: PATIENT_COUNT * IMAGES_PER_PATIENT].itertuples())
        for patient in [index // IMAGES_PER_PATIENT]
    ]
    path = tmp_path_factory.mktemp("planted") / "pairs.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run_captions(data, tiny_backbone, tiny_gpt2):
    def run_captions(out, **changes):
        generator = {"start": str(tiny_gpt2), "least_steps": 40, "learning_rate": 0.01}
        settings = {
            "backbones": f"{tiny_backbone}@64",
            "hidden": 32,
            "with_paper": False,
            "generator": generator,
            "search.beams": 3,
            "threads": 1,
        }
        return radpair.captions(data, out, metrics="rouge1", settings=settings | changes)

    return run_captions


@pytest.fixture(scope="module")
def result(run_captions, tmp_path_factory):
    return run_captions(tmp_path_factory.mktemp("attested"))


@pytest.fixture(scope="module")
def old_result(run_captions, tmp_path_factory):
    """A directory as the first release wrote it, whose model always copies a caption."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("radpair.studies.captions.text_policy.predates_setting", lambda manifest: True)
        patch.setattr("radpair.studies.captions.sentences.MARGINS", [-1.0])
        result = run_captions(tmp_path_factory.mktemp("old"), allow_patient_text=True)
    metadata = json.loads((result.folder / "model/model.json").read_text())
    del metadata["checksum"], metadata["text_policy"]
    (result.folder / "model/model.json").write_text(json.dumps(metadata | {"format_version": 1}))
    return result


def read_text(path):
    return pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text(errors="ignore")


def test_no_file_holds_planted_text(result):
    paths = [
        path
        for path in result.folder.rglob("*")
        if path.suffix in {".csv", ".json", ".html", ".parquet", ".txt"}
    ]
    texts = {path.name: re.sub(r"base64,[^\"]+", "", read_text(path)) for path in paths}
    assert [name for name, text in texts.items() if PLANTED_TEXT.search(text)] == []
    assert "gallery.html" in texts
    assert result.predicted.str.startswith("Chest radiograph with").all()


def test_bag_fallback_is_not_counted_as_retrieved(run_captions, tmp_path, monkeypatch):
    monkeypatch.setattr("radpair.studies.captions.prediction.find_attested_passages", lambda *_: [])
    monkeypatch.setattr("radpair.studies.captions.sentences.MARGINS", [-9.0])
    scores = run_captions(tmp_path).scores
    assert (scores["retrieved"], scores["bag_fallback"]) == (0, 1)


def test_predictions_for_training_images_hold_no_planted_text(result, contest):
    captions = radpair.predict(result.folder, contest / "train").table["Caption"]
    trigrams = [" ".join(phrase.split()[start : start + 3]) for phrase in PHRASES for start in (0, 1)]
    assert not captions.str.contains("|".join([PLANTED_TEXT.pattern, *trigrams]), case=False).any()


def test_each_stored_vector_stands_for_three_or_more_patients(result):
    vectors = load_file(result.folder / "model/decoder.safetensors")["vectors"]
    counts = vectors.unique(dim=0, return_counts=True)[1]
    assert (len(counts) > 1, int(counts.min()) >= 3) == (True, True)


def test_nearest_caption_control_is_scored_on_the_caption_that_it_refers_to(result):
    assert result.scores["rouge1_nearest_caption"] > 0.3
    assert result.captions["control:nearest-caption"].str.fullmatch(r"\[caption of .+\]").all()


def test_setting_cannot_change_in_a_directory_or_model_that_was_trained_with_it(
    result, run_captions, contest
):
    with pytest.raises(RadpairError, match="allow_patient_text was False and is now True"):
        run_captions(result.folder, allow_patient_text=True)
    with pytest.raises(RadpairError, match="does not apply"):
        radpair.predict(result.folder, contest / "test", settings={"allow_patient_text": True})


def test_copy_filter_counts_three_views_with_one_report_as_one_patient():
    private, common = "Smith has a nodule.", "The lungs are clear."
    captions = [private] * 3 + [common] * 7
    rows = pd.DataFrame({"text": captions, "patient": map(str, range(10))})
    copy_filter = CopyFilter(Lexicon.of(rows), captions)
    assert copy_filter.replace_private(private, "generated", "bag") == "generated"
    assert copy_filter.replace_private(common, "generated", "bag") == common


def test_old_model_copies_a_patients_caption_only_with_the_setting(old_result, contest):
    for is_allowed in (False, True):
        table = radpair.predict(
            old_result.folder, contest / "test", settings={"allow_patient_text": is_allowed}
        ).table
        assert set(table["Caption"].str.contains("MRN")) == {is_allowed}


def test_old_directory_resumes_without_training_and_without_copies(
    old_result, run_captions, tmp_path, capsys
):
    out = shutil.copytree(old_result.folder, tmp_path / "out")
    [stored_path] = out.glob("runs/*/*/predictions.parquet")
    stored = pd.read_parquet(stored_path)  # the release stored the control's captions, not references
    stored.assign(**{"control:nearest-caption": stored["best"]}).to_parquet(stored_path)
    resumed = run_captions(out)
    assert not re.search(r"MRN7\d{3}\.", (out / "gallery.html").read_text())
    assert resumed.manifest["runs"] == old_result.manifest["runs"]
    assert "trained before allow_patient_text existed" in capsys.readouterr().err
    assert ("MRN" in old_result.submission.read_text(), "MRN" in resumed.submission.read_text()) == (
        True,
        False,
    )
