"""Which files of a synthetic ROCOv2 directory are ground truth."""

import shutil

import pytest

import radpair
from radpair import RadpairError
from radpair.datasets.contest_files import check_prediction_path
from radpair.datasets.reading import read_pairs

pytestmark = pytest.mark.usefixtures("empty_cache")

UUID = "46bff9d5-95d4-4362-be98-ef59819ec3af"


@pytest.fixture
def data(contest, tmp_path):
    return shutil.copytree(contest, tmp_path / "data")


def move_file(data, source, target):
    (data / target).parent.mkdir(exist_ok=True)
    (data / source).rename(data / target)


def read_targets(data, split, kind):
    pairs = read_pairs(data, {}, target=kind)
    rows = pairs.table["split"] == split
    return pairs.labels[rows].to_numpy().sum() if kind == "concept" else "".join(pairs.table["text"][rows])


@pytest.mark.parametrize("kind", ["concept", "caption"])
@pytest.mark.parametrize(
    ("split", "pattern"),
    [
        ("test", "test_{kind}s_predicted.csv"),
        ("test", "test_{kind}_prediction.csv"),
        ("test", "run1_test_{kind}s.csv"),
        ("test", "test_{kind}s2.csv"),
        ("test", "test_{kind}s (1).csv"),
        ("test", "ImageCLEFmedical_Caption_2023_{kind}_test_labels_mine.csv"),
        ("test", "predictions/test_{kind}s.csv"),
        ("test", "test_predictions/test_{kind}s.csv"),
        ("valid", "valid_{kind}s_predicted.csv"),
        ("train", "train_{kind}s_predicted.csv"),
    ],
)
def test_file_with_similar_name_is_not_ground_truth(data, capsys, split, pattern, kind):
    name = pattern.format(kind=kind)
    move_file(data, f"{split}_{kind}s.csv", name)
    assert not read_targets(data, split, kind)
    assert f"{name} is ignored" in capsys.readouterr().err


@pytest.mark.parametrize(
    "pattern",
    [
        UUID + "_ImageCLEFmedCaption_2022_concept_detection_{split}.csv",
        "ImageCLEFmedical_Caption_2023_concept_detection_{split}_labels.csv",
        "{split}/{split}_concepts.csv",
        "labels/Concepts-{split}.csv",
    ],
)
def test_published_file_names_are_ground_truth(data, contest, pattern):
    splits = ("train", "valid", "test")
    for split in splits:
        move_file(data, f"{split}_concepts.csv", pattern.format(split=split))
    for split in splits:
        expected = (contest / f"{split}_concepts.csv").read_text().count("C0")
        assert read_targets(data, split, "concept") == expected


def test_predictions_beside_the_ground_truth_change_nothing(data, contest):
    (data / "test_concepts_predicted.csv").write_text("ID,CUIs\nsynthetic_test_0,C1\n")
    assert read_pairs(data, {}).labels.equals(read_pairs(contest, {}).labels)


@pytest.mark.parametrize("name", ["train_concepts.csv", "experiments/train_concepts.csv"])
def test_training_tables_in_two_directories_are_ambiguous(data, name):
    for split in ("train", "valid", "test"):
        move_file(data, f"{split}_concepts.csv", f"labels/{split}_concepts.csv")
    (data / name).parent.mkdir(exist_ok=True)
    shutil.copy(data / "labels/train_concepts.csv", data / name)
    with pytest.raises(RadpairError, match="could be ground truth") as error:
        read_pairs(data, {})
    assert str(data / name) in str(error.value)
    assert str(data / "labels/train_concepts.csv") in str(error.value)


def test_ground_truth_name_is_rejected_beside_a_table_of_pairs(chests):
    with pytest.raises(RadpairError, match="has the name of a ground-truth table"):
        check_prediction_path(chests / "test_concepts.csv")


def test_directory_without_exact_names_raises_with_the_expected_names(data):
    for path in list(data.glob("*_c*s.csv")):
        path.rename(path.with_stem(f"{path.stem}_v2"))
    with pytest.raises(RadpairError, match=r"(?s)_v2\.csv is not a ground-truth table.*train_concepts\.csv"):
        read_pairs(data, {})


@pytest.mark.parametrize("task", ["concepts", "captions"])
def test_score_names_the_gold_file(contest, capsys, task):
    gold = contest / f"test_{task}.csv"
    radpair.score(task, gold, gold, metrics="bleu" if task == "captions" else None)
    assert f"Ground truth: {gold}" in capsys.readouterr().err
