"""A setting that the data, the extractor or the runs would not use is an error."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mimic_tree import write_tree
from openi_tree import frontal, write_report
from released import STUDY_PREDICT_SETTINGS, extract_release, repeat_command
from support import edited_copy

import radpair
from radpair import RadpairError
from radpair.datasets.splits import SPLITS
from radpair.plugin import RegionExtractor

DATA_SETTINGS = {
    "data.views": "PA",
    "data.label_file": "negbio",
    "data.official_split": True,
    "data.other_root": "elsewhere",
    "data.uncertain": "drop",
}


class UnusedExtractor(RegionExtractor):
    name = "unused"

    def __call__(self, pixels):
        raise NotImplementedError


@pytest.fixture(scope="module")
def data_sets(chests, contest, tmp_path_factory):
    root = tmp_path_factory.mktemp("layouts")
    write_tree(root / "mimic", studies=60)
    write_report(root / "openi", 1, ["Cardiomegaly"], [frontal(np.random.default_rng(0))])
    edited_copy(chests, root / "label_lists", lambda table: table.iloc[:, :4].assign(labels="edema;effusion"))
    return {"table": chests, "imageclef": contest} | {path.name: path for path in root.iterdir()}


def inspect_text(data, tiny, settings, **options):
    settings = settings | {"model.start": tiny["model.start"]}
    return radpair.inspect(data, text_only=True, settings=settings, **options)


@pytest.mark.parametrize("layout", ["table", "label_lists", "imageclef", "openi"])
@pytest.mark.parametrize("key", DATA_SETTINGS)
def test_data_setting_is_rejected_by_each_layout_that_ignores_it(data_sets, tiny, layout, key):
    settings = {key: DATA_SETTINGS[key]}
    if (layout, key) == ("table", "data.uncertain"):
        assert inspect_text(data_sets[layout], tiny, settings).samples == 120
    else:
        with pytest.raises(RadpairError, match=f"{key} = .* does not apply to {data_sets[layout]}"):
            inspect_text(data_sets[layout], tiny, settings)


def test_data_setting_may_apply_to_only_one_of_the_sets(data_sets, tiny):
    table, mimic = data_sets["table"], data_sets["mimic"]
    assert "no PA view" in inspect_text(mimic, tiny, {"data.views": "PA"}, external=table).excluded
    inspection = inspect_text(table, tiny, {"data.views": "PA"}, external=mimic)
    assert "no PA view" in inspection.external["mimic"].excluded


def test_official_split_is_rejected_where_no_split_is_read(data_sets, tiny):
    settings = {"data.official_split": True}
    assert inspect_text(data_sets["mimic"], tiny, settings).rows == 60
    with pytest.raises(RadpairError, match=r"data\.official_split = True does not apply"):
        inspect_text(data_sets["table"], tiny, settings, external=data_sets["mimic"])
    with pytest.raises(RadpairError, match=r"data\.official_split = True does not apply"):
        inspect_text(data_sets["mimic"], tiny, settings, columns={"ignore": "split"})


def test_study_and_features_reject_a_data_setting(chests, tiny, tmp_path):
    settings = tiny | {"data.views": "PA"}
    with pytest.raises(RadpairError, match=r"data\.views = \['PA'\] does not apply"):
        radpair.study(chests, tmp_path / "out", settings=settings)
    assert not (tmp_path / "out").exists()
    with pytest.raises(RadpairError, match=r"data\.views = \['PA'\] does not apply"):
        radpair.features(chests, settings=settings)


@pytest.mark.parametrize(
    ("extractor", "key", "value"),
    [
        ("tsv", "features.backbone", "resnet18"),
        ("tsv", "features.pixels", 128),
        ("unused", "features.backbone", "resnet18"),
        *((name, "features.size_order", "height-width") for name in ("grid", "maskrcnn", "detr", "unused")),
    ],
)
def test_feature_setting_is_rejected_by_each_extractor_that_ignores_it(chests, extractor, key, value):
    settings = {key: value} | ({"features.files": "regions.tsv"} if extractor == "tsv" else {})
    with pytest.raises(RadpairError, match=f"{key} = .* does not apply to features.extractor={extractor}"):
        radpair.features(chests, extractor=extractor, settings=settings, plugins=UnusedExtractor)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks.mfr.rate": 0.3}, "tasks.mfr.rate = 0.3 does not apply.*the objective mfr"),
        ({"tasks": {"mfr": {"rate": 0.3}}}, "tasks.mfr.rate = 0.3 does not apply.*the objective mfr"),
        ({"retrieval.epochs": 2}, "retrieval.epochs = 2 does not apply.*add retrieval"),
        ({"slurm.partition": "gpu"}, "slurm.partition = 'gpu' does not apply.*--executor slurm"),
    ],
)
def test_setting_of_a_run_that_is_not_planned_is_rejected(chests, tiny, tmp_path, changes, message):
    with pytest.raises(RadpairError, match=f"(?s){message}"):
        radpair.study(chests, tmp_path / "out", settings=tiny | {"scenarios": ["mlm"]} | changes)
    assert not (tmp_path / "out").exists()


def test_split_setting_is_rejected_where_the_data_assigns_the_splits(chests, contest, tiny, tmp_path):
    def assign_splits(table):
        return table.assign(split=np.array(SPLITS)[pd.factorize(table["patient"])[0] % 4])

    data = edited_copy(chests, tmp_path / "data", assign_splits)
    with pytest.raises(RadpairError, match=r"split\.seed = 1 does not apply"):
        radpair.study(data, tmp_path / "out", settings=tiny | {"split.seed": 1})
    for key, value in {"split.seed": 1, "split.valid": 0.3, "split.test": 0.3}.items():
        with pytest.raises(RadpairError, match=f"{key} = {value} does not apply"):
            radpair.concepts(contest, tmp_path / "out", settings={key: value})


def test_setting_of_a_metric_that_is_not_computed_is_rejected(contest, tmp_path):
    options = {"metrics": "rouge1", "settings": {"bertscore.idf": False}}
    gold = contest / "test_captions.csv"
    with pytest.raises(RadpairError, match=r"bertscore\.idf = False does not apply"):
        radpair.score("captions", gold, gold, **options)
    with pytest.raises(RadpairError, match=r"bertscore\.idf = False does not apply"):
        radpair.captions(contest, tmp_path / "out", **options)


@pytest.mark.usefixtures("no_figures")
def test_recipe_file_may_configure_an_unused_objective(chests, tiny, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text("tasks.mfr.rate = 0.3")
    settings = tiny | {"scenarios": ["general"], "seeds": 1}
    assert radpair.study(chests, tmp_path / "out", recipe=recipe, settings=settings).status.count("done") == 1


@pytest.fixture
def release_directory(tmp_path, monkeypatch):
    extract_release(tmp_path)
    monkeypatch.chdir(tmp_path)


def store_setting(output_directory, key, value):
    """As the release did for a setting that it ignored."""
    manifest = json.loads((path := Path(output_directory, "manifest.json")).read_text())
    section, name = key.split(".")
    manifest["settings"][section][name] = value
    if "recipe" in manifest:
        manifest["recipe"][key] = value
    path.write_text(json.dumps(manifest))


@pytest.mark.usefixtures("release_directory")
def test_predict_rejects_a_given_setting_and_accepts_a_stored_one():
    def predict(data, settings):
        settings = STUDY_PREDICT_SETTINGS | settings
        return radpair.predict("finished", data, scenario="swap", settings=settings)

    for data in ("new_pairs", "new_pairs/images"):
        for key, value in (DATA_SETTINGS | {"features.size_order": "height-width"}).items():
            with pytest.raises(RadpairError, match=f"{key} = .* does not apply"):
                predict(data, {key: value})
    store_setting("finished", "data.views", ["PA"])
    expected = pd.read_csv("expected/predict_both.csv")
    pd.testing.assert_frame_equal(
        predict("new_pairs", {}).table, expected, check_dtype=False, rtol=0, atol=2e-5
    )


@pytest.mark.usefixtures("release_directory", "no_figures")
@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("finished", "data.views", ["PA"]),
        ("finished", "features.size_order", "height-width"),
        ("finished", "retrieval.epochs", 9),
        ("concepts", "data.views", ["PA"]),
        ("captions", "data.uncertain", "drop"),
    ],
)
def test_repeated_command_accepts_only_a_stored_setting(name, key, value):
    commands = json.loads(Path("commands.json").read_text())
    commands[name][1]["settings"][key] = value
    Path("commands.json").write_text(json.dumps(commands))
    with pytest.raises(RadpairError, match=f"{key} = .* does not apply"):
        repeat_command(name)
    store_setting(name, key, value)
    Path(name, "report.html").unlink()
    repeat_command(name)
    assert Path(name, "report.html").is_file()
