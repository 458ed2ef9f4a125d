"""Sweeps, the harder evaluations, and the models that leave a study."""

import runpy
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from browser import faults
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from scipy import sparse
from sklearn.linear_model import Ridge as TheirRidge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import StandardScaler
from support import edited_copy, stamps
from transformers import VisualBertModel

import radpair
from radpair import RadpairError
from radpair.models.encoder import JointEncoder
from radpair.models.examples import PairExamples
from radpair.models.storage import read_header
from radpair.models.tokenizer import Tokenizer
from radpair.reporting.study import variant_figures
from radpair.reporting.study.findings import findings
from radpair.reporting.study.outcomes import classification
from radpair.studies.pretext.classification import Classification
from radpair.studies.pretext.label_share import labelled_rows
from radpair.studies.pretext.linear_retrieval import Ridge

RATE, IMAGE, TENTH = "tasks.mlm.rate=0.5", "finetune.input=image", "finetune.label_share=0.1"
# A tiny model may be at chance level, and so be flagged as collapsed.
predict = partial(radpair.predict, allow_flagged=True)


@pytest.fixture(scope="module")
def brief(tiny):
    return tiny | {
        "scenarios": ["mlm", "general"],
        "pretrain.steps": 6,
        "precision": "fp32",
    }


@pytest.fixture(scope="module")
def harder(brief):
    return brief | {
        "tasks.mlm.rate": [0.5, 0.15],
        "retrieval.epochs": 1,
        "evaluations": ["image-only", "label-efficiency", "retrieval"],
    }


@pytest.fixture(scope="module")
def swept(chests, harder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:  # only the new figures
        for name in ("_forests", "_scores"):
            patch.setattr(f"radpair.reporting.study.contents.{name}", lambda *_: [])
        return radpair.study(chests, tmp_path_factory.mktemp("swept"), settings=harder)


def scores(result, run):
    return pd.read_parquet(result.folder / f"predictions/{run}.parquet").set_index(["id", "label"])["score"]


def test_variants_share_the_runs_that_a_change_does_not_reach(swept):
    runs = pd.Series(swept.manifest["runs"]).str.split("/", expand=True).groupby(0)[1].agg(list)
    assert runs["pretrain"] == ["mlm_p0", f"mlm_p0@{RATE}"]
    assert (len(runs["finetune"]), len(runs["retrieval"])) == (3 * 4 * 2, 3 * 2 + 1)
    assert (len(swept.variants), list(swept.retrieval.variants)) == (8, ["default", RATE])
    means = swept.summary.query("label == 'average'").set_index(["scenario", "variant"])["mean"]
    assert means["general", f"{IMAGE},{RATE}"] == means["general", IMAGE] != means["general", "default"]


def test_a_variant_is_the_study_with_that_setting(swept, chests, brief, tmp_path, no_figures):
    changes = {"tasks.mlm.rate": 0.5, "finetune.label_share": 0.1, "scenarios": ["mlm"]}
    plain = radpair.study(chests, tmp_path, settings=brief | changes)
    assert scores(plain, "mlm_p0_s1").equals(scores(swept, f"mlm_p0_s1@{TENTH},{RATE}"))
    assert not scores(plain, "mlm_p0_s1").equals(scores(swept, f"mlm_p0_s1@{RATE}"))


def test_a_sweep_added_to_a_finished_study_keeps_its_runs(chests, brief, tmp_path, no_figures):
    def trained(**changes):
        before = stamps(tmp_path)
        radpair.study(chests, tmp_path, settings=brief | {"seeds": 1} | changes)
        return {name.partition("@")[2] for name, _ in stamps(tmp_path).items() - before.items()}

    trained()
    assert trained(**{"pretrain.steps": [3, 6, 3]}) == {"pretrain.steps=3"}
    assert trained(**{"model.encoder": ["two-stream", "single-stream"]}) == {"model.encoder=two-stream"}
    assert not trained(**{"pretrain.steps": [6, 3]})
    with pytest.raises(RadpairError, match=r"pretrain\.steps was 6 and is now 3"):
        trained(**{"pretrain.steps": [3, 4]})
    with pytest.raises(RadpairError, match=r"tasks\.mlm\.weight would change no run"):
        trained(**{"tasks.mlm.weight": [1, 3]})


def test_weights_and_summing_reach_only_scenarios_with_several_tasks(chests, brief, tmp_path, no_figures):
    changes = {
        "pretrain.combine": ["draw", "sum"],
        "tasks.itc.weight": [1, 9],
        "scenarios": ["itc", "itc+mlm"],
    }
    result = radpair.study(chests, tmp_path, settings=brief | changes | {"seeds": 1})
    by_run = pd.read_parquet(result.folder / "predictions").groupby(["scenario", "variant"])["score"].sum()
    assert by_run.groupby("scenario").agg(["size", "nunique"]).to_numpy().tolist() == [[1, 1], [4, 4]]


def test_the_differences_are_those_of_the_runs(swept):
    runs = swept.averages.query("label == 'average'").groupby(["scenario", "variant"])["auc"].mean()
    both = f"{IMAGE},{RATE}"
    within = swept.variant_comparisons.query("metric == 'auc'").set_index("variant")["difference"]
    changes = swept.variant_changes.query("metric == 'auc'").set_index(["scenario", "variant"])["difference"]
    assert within[both] == pytest.approx(runs["mlm", both] - runs["general", IMAGE])
    assert changes["mlm", both] == pytest.approx(runs["mlm", both] - runs["mlm", "default"])
    assert ("general", RATE) not in changes


def test_recall_is_recomputed_from_the_ranks(swept):
    ranks = pd.read_parquet(swept.folder / "ranks")
    assert ranks["rivals"].max() < 99  # so that all are candidates
    results = pd.read_csv(swept.folder / "retrieval_results.csv").set_index(["run", "direction", "k"])[
        "recall"
    ]
    results = results.sort_index()
    for (run, direction), own in ranks.groupby(["run", "direction"]):
        assert results[run, direction].to_dict() == pytest.approx(
            {k: (own["ahead"] < k).mean() for k in (1, 5, 10)}
        )
    means = ranks.assign(hit=ranks["ahead"] < 10).groupby(["scenario", "variant"])["hit"].mean()
    test = swept.retrieval.comparisons.set_index(["variant", "direction", "k", "a", "b"]).loc[
        RATE, "average", 10, "mlm", "control:linear"
    ]
    assert test["difference"] == pytest.approx(means["mlm", RATE] - means["control:linear", "default"])
    assert test["ci_low"] < test["difference"] < test["ci_high"]


def test_the_page_shows_them(swept):
    assert {"With 1% of the labels", RATE, "Retrieval"} < set(findings(swept))
    assert ("From the image alone" in findings(swept)) == swept.primary.has_difference
    best = swept.retrieval.validation.query("scenario != 'control:linear'").sort_values(
        "valid_recall", kind="stable", ascending=False
    )
    assert f"chooses {best['scenario'].iloc[0]}" in findings(swept)["Retrieval"]
    assert swept.report.read_text().count("<img") == len(list(swept.folder.glob("figures/*.png"))) == 7
    curves = dict(variant_figures.sweep_plots(classification(swept, "internal"), swept.manifest))
    means = swept.summary.query("label == 'average' and scenario == 'mlm'").set_index("variant")["mean"]
    drawn = curves["finetune.label_share"].axes[0].lines[0].get_ydata()
    assert list(drawn) == means[["finetune.label_share=0.01", TENTH, "default"]].tolist()
    assert not faults(swept.report)


def test_a_dry_run_lists_the_same_runs(swept, chests, harder, tmp_path, monkeypatch):
    monkeypatch.setattr("radpair.studies.pretext.estimate._SECONDS_PER_TIMING", 0)
    runs = radpair.study(chests, tmp_path, settings=harder, dry_run=True).runs
    assert runs["run"].tolist() == swept.manifest["runs"]
    assert (runs["seconds"] > 0).all()


@given(st.lists(st.integers(0, 30), min_size=1, max_size=200), st.integers(0, 99))
def test_shares_of_the_labels_are_nested_and_go_by_patient(patients, seed):
    patients = np.array(patients)
    few, more, every = (labelled_rows(patients, share, seed) for share in (0.1, 0.5, 1))
    assert set(few) <= set(more)
    assert every.tolist() == list(range(len(patients)))
    assert len(more) == pytest.approx(len(patients) / 2, abs=0.5)
    assert len(set(patients[more]) & set(np.delete(patients, more))) <= 1


def test_the_linear_control_is_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    images, texts = 3 + rng.normal(size=(60, 8)), rng.random((60, 20)) ** 4
    scaler, usual = StandardScaler().fit(images[:50]), texts[:50].mean(0)
    predicted = (
        TheirRidge(30).fit(scaler.transform(images[:50]), texts[:50]).predict(scaler.transform(images[50:]))
    )
    ours = Ridge(images[:50], sparse.csr_matrix(texts[:50])).vectors(
        images[50:], sparse.csr_matrix(texts[50:]), 30
    )
    assert ours.images @ ours.texts.T == pytest.approx(
        cosine_similarity(predicted - usual, texts[50:] - usual), abs=1e-4
    )


@pytest.mark.parametrize(
    ("variant", "run"), [(None, "mlm_p0_s0"), (f"{RATE},{IMAGE}", f"mlm_p0_s0@{IMAGE},{RATE}")]
)
def test_predict_gives_the_studys_own_scores_from_a_table_without_labels(
    swept, chests, tmp_path, variant, run
):
    new = edited_copy(chests, tmp_path / "new", lambda table: table[["id", "image", "text"]].iloc[::-1])
    moved = shutil.copytree(swept.folder, tmp_path / "moved")
    predict(moved, new, tmp_path / "p.csv", scenario="MLM", variant=variant, settings={"precision": "fp32"})
    table, expected = pd.read_csv(tmp_path / "p.csv", index_col="id"), scores(swept, run)
    assert table.index.tolist() == pd.read_csv(new / "pairs.csv")["id"].tolist()
    assert table.stack()[expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_predict_reads_the_column_that_the_study_learnt_from(
    chests, other_chests, brief, tmp_path, no_figures
):
    data = edited_copy(
        chests, tmp_path / "data", lambda table: table.assign(summary=table["text"], text="rib")
    )
    settings = brief | {"seeds": 1, "scenarios": ["general"], "evaluations": "retrieval"}
    result = radpair.study(
        data, tmp_path / "out", external=other_chests, settings=settings, columns={"text": "summary"}
    )
    assert result.retrieval.summary["test_set"].unique().tolist() == ["internal", "elsewhere"]
    assert predict(result.folder, data).table.equals(predict(result.folder, chests).table)


def test_the_image_alone_means_that_no_text_counts(swept, chests, tmp_path):
    reworded = edited_copy(
        chests, tmp_path / "new", lambda table: table.assign(text="mild rib", fracture="?")
    )
    for variant, same in ((IMAGE, True), (None, False)):
        one, other = (predict(swept.folder, data, variant=variant).table for data in (chests, reworded))
        assert one.equals(other) == same


def test_predict_chooses_on_validation_and_refuses_what_would_mislead(swept, chests, tmp_path):
    last = (
        swept.losses.query(
            "stage == 'finetune' and split == 'valid' and run in ['mlm_p0_s0', 'general_p0_s0']"
        )
        .groupby("run")["loss"]
        .last()
    )
    assert predict(swept.folder, chests).run == last.idxmin()
    attempts = {
        'no finished scenario "itm"': {"scenario": "itm"},
        'no variant "x"': {"variant": "x"},
        "pixels was 96 and is now 128": {"settings": {"features.pixels": 128}},
        "is not known as predictions": {"out": chests / "pairs.csv"},
        "--submission is for concepts": {"submission": 2023},
    }
    for message, options in attempts.items():
        with pytest.raises(RadpairError, match=message):
            predict(swept.folder, chests, **options)


@pytest.mark.parametrize(
    ("options", "file"),
    [
        ({"variant": f"{IMAGE},{RATE}"}, f"pretrain/mlm_p0@{RATE}/encoder.safetensors"),
        ({"fine_tuned": True, "allow_flagged": True}, "finetune/mlm_p0_s0/classifier.safetensors"),
    ],
)
def test_transformers_gives_the_exported_encoders_outputs(swept, chests, brief, tmp_path, options, file):
    folder = radpair.export(swept.folder, tmp_path, scenario="mlm", **options)
    assert not any(VisualBertModel.from_pretrained(folder, output_loading_info=True)[1].values())
    features = radpair.features(chests, settings=brief)
    pairs = features.table.head(9)
    every, pooled = runpy.run_path(str(folder / "example.py"))["encode"](
        list(pairs["text"]), *features.read(pairs["id"])
    )

    path, tokenizer = swept.folder / "runs" / file, Tokenizer(brief["model.start"])
    ours = JointEncoder(read_header(path)["sizes"], 0.0)
    ours.load_state_dict(
        {k.removeprefix("encoder."): v for k, v in load_file(path).items() if "head" not in k}
    )
    rows = np.arange(9)
    tokens = tokenizer.encode(list(pairs["text"]), 40)
    batch = PairExamples(
        *tokens, tokenizer.continuing, pairs["digest"].to_numpy(), rows, rows, features.store
    ).batch(rows)
    expected = ours(batch, torch.arange(len(batch.sample_of_each_row())))
    theirs = torch.cat([every[:, :-9][batch.token_mask], every[:, -9:].flatten(0, 1), pooled])
    readout = Classification(ours.sizes, 1, "regions")
    readout.head = torch.nn.Identity()
    torch.testing.assert_close(theirs, torch.cat([expected, readout.logits(ours, batch)]), atol=1e-4, rtol=0)
    with pytest.raises(RadpairError, match="not an empty folder"):
        radpair.export(swept.folder, folder, scenario="mlm")
