import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_pairs

from radpair import RadpairError
from radpair.datasets.splits import SPLITS, SplitSettings, split_pairs


def settings(**changes):
    return SplitSettings(**{"pretrain": 0.6, "finetune": 0.2, "test": 0.2} | changes)


def random_labels(rows, seed=0):
    return np.random.default_rng(seed).random((rows, 4)) < [0.05, 0.2, 0.5, 0.9]


@given(st.lists(st.integers(1, 30), min_size=20, max_size=60), st.integers(1, 4), st.integers(0, 99))
def test_every_patient_is_on_one_side_and_no_split_is_empty(visits, order, seed):
    patients = np.repeat(np.arange(len(visits)), visits)
    table = split_pairs(make_pairs(patients, random_labels(len(patients), seed)), settings(order=order)).table
    assert len(table) == len(patients)
    assert table.groupby("patient")["split"].nunique().max() == 1
    assert set(table["split"]) == set(SPLITS)


def test_shares_and_prevalence_hold_with_sick_patients_who_return_often():
    rng = np.random.default_rng(0)
    sickness = rng.gamma(1.5, 0.6, 8000)
    patients = np.repeat(np.arange(8000), 1 + rng.poisson(2 * sickness**2))
    labels = rng.random((len(patients), 13)) < sickness[patients, None] * np.geomspace(0.02, 0.25, 13)
    pairs = split_pairs(make_pairs(patients, labels), settings(pretrain=0.9, finetune=0.05, test=0.05))
    shares = pairs.table["split"].value_counts(normalize=True)
    assert shares[list(SPLITS)].tolist() == pytest.approx([0.855, 0.045, 0.05, 0.05], abs=0.001)
    assert (pairs.labels.groupby(pairs.table["split"]).mean() / labels.mean(0) - 1).abs().max().max() < 0.05


def test_a_higher_order_balances_combinations():
    labels = np.random.default_rng(0).random((2000, 6)) < 0.3
    together = (labels[:, :, None] & labels[:, None]).reshape(2000, -1)

    def error(order):
        splits = split_pairs(make_pairs(range(2000), labels), settings(order=order)).table["split"]
        return np.abs(together[splits == "test"].sum(0) - 0.2 * together.sum(0)).max()

    assert error(2) < 2 < error(1)


def test_the_seed_decides():
    pairs = make_pairs(range(100), random_labels(100))
    first, again, other = (split_pairs(pairs, settings(seed=seed)).table["split"] for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_copies_of_an_image_and_spellings_of_a_patient_stay_together():
    patients = [f"{letter}{n}" for n in range(60) for letter in "pP"]
    pictures = [f"{n % 60}" if n % 2 else f"own{n}" for n in range(120)]
    table = split_pairs(make_pairs(patients, random_labels(120), pictures=pictures), settings()).table
    assert table.groupby("picture")["split"].nunique().max() == 1
    assert table.groupby(table["patient"].str.lower())["split"].nunique().max() == 1


def test_a_given_split_is_kept_and_its_training_rows_are_divided():
    given_split = ["train"] * 77 + ["valid"] * 10 + ["test"] * 13
    splits = split_pairs(make_pairs(range(100), random_labels(100), given_split), settings()).table["split"]
    assert splits[77:].tolist() == given_split[77:]
    assert splits[:77].value_counts().to_dict() == pytest.approx({"pretrain": 57, "finetune": 20}, abs=1)


def test_a_training_copy_of_a_given_test_image_is_counted_out():
    pictures = [str(n % 39) for n in range(40)]
    pairs = split_pairs(
        make_pairs(range(40), random_labels(40), ["train"] * 30 + ["test"] * 10, pictures), settings()
    )
    assert pairs.excluded == {"image also in another split": 1}
    assert "pair0" not in set(pairs.table["id"])


def test_a_given_split_that_leaks_is_refused():
    pairs = make_pairs([*range(39), 3], random_labels(40), ["train"] * 30 + ["test"] * 10)
    with pytest.raises(
        RadpairError, match='row 41: the patient "3" is in test, but in train with the pair "pair3"'
    ):
        split_pairs(pairs, settings())


def test_too_few_patients():
    with pytest.raises(RadpairError, match="19 patients, too few"):
        split_pairs(make_pairs(np.arange(190) % 19, random_labels(190)), settings())
    with pytest.raises(RadpairError, match="2 patients left for pretrain, valid, finetune"):
        split_pairs(make_pairs(range(30), random_labels(30), ["train"] * 2 + ["test"] * 28), settings())
