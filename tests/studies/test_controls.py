import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import edited_copy, load_settings

import radpair
from radpair.models.examples import PairExamples
from radpair.studies.pretext.controls import as_seen_by
from radpair.studies.pretext.scenarios import CONTROLS, SHUFFLED_IMAGE

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def scores(chests, other_chests, tiny, tmp_path_factory):
    """Of one external set, and of copies of it with other texts and with other images."""
    folder = tmp_path_factory.mktemp("controls")

    def turned(column):
        return lambda table: table.assign(**{column: np.roll(table[column], 7)})

    copies = [edited_copy(other_chests, folder / column, turned(column)) for column in ("text", "image")]
    settings = tiny | {"controls": list(CONTROLS), "seeds": 1, "precision": "fp32"}
    radpair.study(chests, folder / "out", external=[other_chests, *copies], settings=settings)
    table = pd.read_parquet(folder / "out/predictions").query("test_set != 'internal'")
    return table.pivot(index=["scenario", "id", "label"], columns="test_set", values="score")


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        ("mlm+mfr+itm", ["text", "image"]),
        ("control:text-only", ["text"]),
        ("control:bag-of-words", ["text"]),
        ("control:image-only", ["image"]),
        ("control:linear-probe", ["image"]),
    ],
)
def test_a_control_sees_only_what_its_name_says(scores, name, seen):
    own = scores.loc[name]
    assert [part for part in ("text", "image") if (own[part] - own["elsewhere"]).abs().max() > 1e-6] == seen


@given(st.lists(st.integers(1, 4), min_size=5, max_size=30), st.integers(0, 99))
def test_shuffling_gives_each_case_another_patients_image(sizes, seed):
    rng = np.random.default_rng(seed)
    patients = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    cases = np.arange(len(patients))
    examples = PairExamples(cases, cases, None, cases.astype(object), patients, cases, None)
    shuffled = as_seen_by(SHUFFLED_IMAGE, examples, rng).digests.astype(int)
    assert sorted(shuffled) == cases.tolist()
    assert (patients[shuffled] != patients).all()


def test_the_controls_start_from_the_scenario_with_the_most_tasks_or_a_named_one():
    def start(**changes):
        return load_settings("laptop", changes).controlled

    assert load_settings("laptop", {}).controls == list(CONTROLS)
    assert start() == "mlm+mfr+itm"
    assert start(scenarios=["random", "itm", "mfr+itm"]) == "mfr+itm"
    assert start(scenarios=["mlm", "itc+mlm"]) == "mlm+itc"
    hard = load_settings("laptop", {"finetune.input": "image", "finetune.label_share": 0.1})
    assert hard.controls == [SHUFFLED_IMAGE]
    assert start(control_scenario="General") == "general"
    with pytest.raises(radpair.RadpairError, match="one of the study's scenarios"):
        start(scenarios=["mlm"], control_scenario="itm")


def test_validation_chooses_words_where_only_their_order_tells(chests, tiny, tmp_path):
    def edit(table):
        texts = np.where(table["fracture"], "no effusion . a fracture", "no fracture . a effusion")
        return table.iloc[:, :4].assign(
            text=texts + table["id"].str[-2:].radd(" "), fracture=table["fracture"]
        )

    settings = tiny | {"controls": ["bag-of-words"], "scenarios": ["general"], "seeds": 1, "split.valid": 0.3}
    result = radpair.study(edited_copy(chests, tmp_path / "data", edit), tmp_path / "out", settings=settings)
    assert result.bag_of_words["terms"] == "word 1- and 2-grams"
    assert result.results.set_index("scenario")["auc"]["control:bag-of-words"] == 1
