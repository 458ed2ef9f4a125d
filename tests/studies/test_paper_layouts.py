from pathlib import Path

import numpy as np
import pandas as pd
from mimic_tree import write_tree
from openi_tree import frontal, lateral, pack, write_report
from support import blotches, load_settings

import radpair


def test_the_paper_recipe_runs_from_mimic_to_openi(tiny, tmp_path, no_figures):
    images = write_tree(tmp_path / "mimic", studies=150)
    for n, path in enumerate(map(Path, images["path"][:200])):  # a partial download
        path.parent.mkdir(parents=True, exist_ok=True)
        blotches(n).save(path)
    rng = np.random.default_rng(0)
    for n in range(6):
        write_report(
            tmp_path / "openi", n, ["Cardiomegaly" if n % 2 else "normal"], [frontal(rng), lateral(rng)]
        )
    pack(tmp_path / "openi")

    assert load_settings("paper", {}).features.extractor == "maskrcnn"
    settings = tiny | {"model.tokenizer": tiny["model.start"], "features.extractor": "grid", "seeds": 1}
    manifest = radpair.study(
        tmp_path / "mimic", tmp_path / "out", external=tmp_path / "openi", recipe="paper", settings=settings
    ).manifest
    internal = manifest["data"]["internal"]
    assert internal["samples"] + sum(internal["excluded"].values()) == 150
    assert internal["excluded"]["missing image"] > 0
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert results.groupby("test_set")["label"].nunique().to_dict() == {"internal": 13, "openi": 7}
    assert results.query("test_set == 'openi'").dropna()["label"].unique().tolist() == ["Cardiomegaly"]
    for name, labels in {"internal": 13, "openi": 7}.items():
        beside = pd.read_csv(tmp_path / f"out/tables/paper_{name}.csv")
        assert (beside["source"] == "the paper").sum() == labels + 2
    assert "Beside the paper's Table 3" in (tmp_path / "out/report.html").read_text()


def test_their_labels_can_serve_as_concepts(tiny_backbone, tmp_path):
    for n, path in enumerate(map(Path, write_tree(tmp_path / "mimic", studies=100)["path"])):
        path.parent.mkdir(parents=True, exist_ok=True)
        blotches(n).save(path)
    for n in range(30):
        write_report(tmp_path / "openi", n, ["Cardiomegaly"], [blotches(n), blotches(100 + n)])

    settings = {"backbones": f"{tiny_backbone}@64", "threads": 1}
    for name, rows in {"mimic": 100, "openi": 30}.items():
        result = radpair.concepts(tmp_path / name, tmp_path / f"out-{name}", settings=settings)
        about = result.manifest["data"]
        assert sum(about["splits"].values()) + sum(about["excluded"].values()) == rows
        assert len(pd.read_csv(result.submission)) == about["splits"]["test"] == result.scores["images"]
    assert set(pd.read_csv(result.submission)["CUIs"]) == {"Cardiomegaly"}
