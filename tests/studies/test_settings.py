import pytest
from support import load_settings

from radpair import RadpairError
from radpair.components.catalogue import Catalogue
from radpair.core.settings import flatten
from radpair.objectives import OBJECTIVES
from radpair.studies.pretext.study import Study


def test_the_paper_recipe_is_table_a1():
    paper = load_settings("paper", {})
    assert paper.pretrain.model_dump(exclude={"seeds"}) == {
        "steps": 200_000, "batch": 64, "learning_rate": 5e-5, "warmup": 0.15, "weight_decay": 0,
        "word_rate_factor": 1, "combine": "draw", "corpus_vocabulary": False, "crop_tokens": 0,
        "validations": 10,
    }  # fmt: skip
    assert not (paper.model.standardise_regions or paper.finetune.start_at_prevalence)
    assert paper.finetune.word_rate_factor == 1
    assert (paper.model.dropout, paper.model.max_tokens, paper.seeds, paper.finetune.epochs) == (
        0.3,
        125,
        20,
        6,
    )
    assert (paper.split.pretrain, paper.split.test, paper.split.order, len(paper.scenarios)) == (
        0.9,
        0.05,
        4,
        10,
    )


def test_a_file_changes_its_base_and_set_changes_the_file(tmp_path):
    (tmp_path / "own.toml").write_text('base = "paper"\nseeds = 7\n[pretrain]\nsteps = 9\n')
    changes = {"seeds": 3, "scenarios": ["ITM + mlm", "mlm+itm"], "tasks": {"mlm": {"rate": 0.3}}}
    settings = load_settings(tmp_path / "own.toml", changes)
    assert (settings.seeds, settings.pretrain.steps, settings.pretrain.batch) == (3, 9, 64)
    assert (settings.scenarios, settings.tasks["mlm"].rate) == (["mlm+itm"], 0.3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 2}, 'Did you mean "seeds"'),
        ({"pretrain.step": 2}, 'Did you mean "pretrain.steps"'),
        ({"dropout": 0.2}, 'Did you mean "model.dropout"'),
        ({"seeds": 0}, "seeds = 0 is not valid"),
        ({"seeds": True}, "seeds = True is not valid"),
        ({"pretrain.learning_rate": float("nan")}, "pretrain.learning_rate = nan"),
        ({"scenarios": ["mlm+mrf"]}, r'Did you mean "mlm\+mfr"'),
        ({"scenarios": ["mlm+mlm"]}, "names a task twice"),
        ({"tasks.mlm.rat": 0.2}, 'Did you mean "tasks.mlm.rate"'),
        ({"tasks.mml.rate": 0.2}, 'no task "mml". Did you mean "mlm"'),
        ({"model.encoder": "two"}, 'Did you mean "two-stream"'),
        ({"evaluations": ["image"]}, 'Did you mean "image-only"'),
        ({"seeds": [1, 2]}, "seeds takes one value"),
        ({"features.pixels": [96, 128]}, "cannot be swept"),
        ({"pretrain.steps": []}, "is empty"),
        ({"pretrain.steps": [5, 0]}, "steps = 0 is not valid"),
        ({"pretrain.steps": [*range(1, 21)], "pretrain.batch": [*range(1, 21)]}, "400 variants"),
        ({"split.test": 0.3}, "add up to 1.1"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(RadpairError, match=message):
        load_settings("quick", changes)


def test_bad_recipes_are_refused(tmp_path):
    (tmp_path / "own.toml").write_text("seeds = \n")
    with pytest.raises(RadpairError, match=r"own\.toml is not valid TOML.*line 1"):
        load_settings(tmp_path / "own.toml", {})
    with pytest.raises(RadpairError, match="laptop, paper, quick or a TOML file"):
        load_settings("qick", {})


def test_every_number_and_switch_that_shapes_a_run_is_part_of_its_identity(chests, tiny, tmp_path):
    base = tiny | {"scenarios": ["+".join(set(OBJECTIVES) - {"mrc"})], "evaluations": ["retrieval"]}

    def identities(changes):
        study = Study(chests, [], {}, tmp_path, "laptop", base | changes, Catalogue(), None, False)
        return {run.identity for run in study.outline().runs}

    shaping = (
        "model.",
        "features.",
        "pretrain.",
        "finetune.",
        "retrieval.",
        "tasks.",
        "split.seed",
        "split.valid",
    )
    values = flatten(load_settings("laptop", base).model_dump())
    changes = {
        key: not value
        if isinstance(value, bool)
        else value + 1
        if isinstance(value, int)
        else value / 2 + 0.01
        for key, value in values.items()
        if key.startswith(shaping) and isinstance(value, int | float) and not key.startswith("tasks.mrc")
    }
    del changes["pretrain.seeds"]  # it only adds runs
    before = identities({})
    assert len(changes) > 40
    assert [key for key, value in changes.items() if before <= identities({key: value})] == []


def test_names_can_be_given_with_commas():
    changes = {
        "scenarios": "general, MLM+itm",
        "controls": "text-only",
        "evaluations": "retrieval,image-only",
    }
    settings = load_settings("laptop", changes)
    assert settings.scenarios == ["general", "mlm+itm"]
    assert (settings.controls, settings.evaluations) == (["control:text-only"], ["image-only", "retrieval"])
