import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score
from support import edited_copy, stamps

import radpair
from radpair import RadpairError
from radpair.core.device import Compute
from radpair.models.embeddings import TextEmbedding
from radpair.runs.folder import OutputFolder
from radpair.studies.pretext.scenarios import SCENARIOS

pytestmark = pytest.mark.usefixtures("no_figures")

RUN = ["run", "scenario", "variant", "pretrain_seed", "seed"]


@pytest.fixture(scope="module")
def external(other_chests, tmp_path_factory):
    """Other spellings, another order, one label fewer, one more, and one with a single class."""

    def edit(table):
        table = table.assign(pacemaker=0, hernia=1).drop(columns=["cardiomegaly", "patient"])
        return table.rename(columns={"effusion": "Effusion"}).iloc[:, ::-1]

    return edited_copy(other_chests, tmp_path_factory.mktemp("external") / "clinic", edit)


@pytest.fixture(scope="module")
def whole(chests, external, tiny, tmp_path_factory):
    settings = tiny | {"scenarios": list(SCENARIOS)}
    return radpair.study(chests, tmp_path_factory.mktemp("study"), external=[external], settings=settings)


def predictions(result):
    return pd.read_parquet(result.folder / "predictions")


def test_the_folder_is_as_designed(whole):
    def columns(name):
        return list(pd.read_csv(whole.folder / name))

    assert columns("results.csv") == [*RUN, "test_set", "label", "auc", "auprc"]
    assert columns("splits.csv") == ["id", "patient", "split"]
    assert list(predictions(whole)) == [*RUN, "test_set", "id", "label", "truth", "score"]
    assert len(list(whole.folder.glob("predictions/*"))) == 20
    assert len(list(whole.folder.rglob("encoder.safetensors"))) == 8
    assert len(list(whole.folder.rglob("*_s0/classifier.safetensors"))) == 10
    assert not list(whole.folder.rglob("*_s1/classifier.safetensors"))
    manifest = json.loads((whole.folder / "manifest.json").read_text())
    assert {"format_version", "settings", "data", "models", "versions", "hardware", "precision"} <= set(
        manifest
    )


def test_predictions_carry_the_tables_truth_for_the_test_rows(whole, chests, other_chests):
    scored = predictions(whole).query("run == 'mlm_p0_s1'")
    internal, clinic = (
        scored[scored["test_set"] == name].pivot(index="id", columns="label", values="truth")
        for name in ("internal", "clinic")
    )
    splits = pd.read_csv(whole.folder / "splits.csv")
    assert set(internal.index) == set(splits.query("split == 'test'")["id"])
    assert set(clinic.columns) == {"fracture", "effusion", "pacemaker"}
    for truth, data in ((internal, chests), (clinic.drop(columns="pacemaker"), other_chests)):
        table = pd.read_csv(data / "pairs.csv", index_col="id")
        assert (table.loc[truth.index, truth.columns] == truth).all().all()


def test_the_tables_match_scikit_learn(whole):
    results = pd.read_csv(whole.folder / "results.csv").set_index(["run", "test_set", "label"])["auc"]
    summary = pd.read_csv(whole.folder / "summary.csv").set_index(["scenario", "test_set", "label"])
    assert results.xs(("clinic", "pacemaker"), level=[1, 2]).isna().all()
    assert results.isna().sum() == 20
    defined = predictions(whole).query("test_set == 'internal' or label != 'pacemaker'")
    for (scenario, test_set), runs in defined.groupby(["scenario", "test_set"]):
        by_seed = []
        for run, rows in runs.groupby("run"):
            truth, scores = (
                rows.pivot(index="id", columns="label", values=name) for name in ("truth", "score")
            )
            aucs = dict(zip(truth.columns, roc_auc_score(truth, scores, average=None), strict=True))
            assert {label: results[run, test_set, label] for label in aucs} == pytest.approx(aucs)
            kinds = {"average": "macro", "weighted average": "weighted"}
            by_seed.append(
                aucs | {k: roc_auc_score(truth, scores, average=kind) for k, kind in kinds.items()}
            )
        for label, values in pd.DataFrame(by_seed).items():
            row = summary.loc[(scenario, test_set, label)]
            assert (row["mean"], row["std"]) == pytest.approx((np.mean(values), np.std(values, ddof=1)))


def test_every_task_is_logged_in_training_and_validation(whole):
    log = pd.read_csv(whole.folder / "losses.csv").query("stage == 'pretrain' and scenario == 'mlm+mfr+itm'")
    assert log.groupby(["task", "split"]).ngroups == 6
    assert log.groupby("task")["accuracy"].count().gt(0).to_dict() == {"itm": True, "mfr": False, "mlm": True}


def test_scenarios_differ_and_mlm_text_never_touches_the_region_layers(whole):
    assert predictions(whole).groupby("run")["score"].sum().nunique() == 20
    text, both = (
        load_file(whole.folder / f"runs/pretrain/{s}_p0/encoder.safetensors") for s in ("mlm-text", "mlm")
    )
    assert not text["regions.projection.bias"].any()
    assert both["regions.projection.bias"].any()


def test_fine_tuning_starts_from_the_whole_pretrained_encoder(chests, tiny, tmp_path):
    radpair.study(chests, tmp_path, settings=tiny | {"scenarios": ["mfr"], "finetune.learning_rate": 1e-12})
    classifier = load_file(tmp_path / "runs/finetune/mfr_p0_s0/classifier.safetensors")
    for name, weight in load_file(tmp_path / "runs/pretrain/mfr_p0/encoder.safetensors").items():
        torch.testing.assert_close(classifier[f"encoder.{name}"], weight, atol=1e-8, rtol=0)


def test_the_same_seed_gives_the_same_predictions_whatever_else_runs(whole, chests, external, tiny, tmp_path):
    state = torch.manual_seed(123).get_state()
    again = radpair.study(chests, tmp_path, external=external, settings=tiny | {"scenarios": ["mlm+itm"]})
    expected = predictions(whole).query("scenario == 'mlm+itm'").reset_index(drop=True)
    pd.testing.assert_frame_equal(predictions(again), expected, check_exact=True)
    assert torch.get_rng_state().equal(state)


def test_an_external_pair_scores_as_it_does_inside(whole, chests, tiny, tmp_path):
    splits = pd.read_csv(whole.folder / "splits.csv")
    copy = edited_copy(
        chests, tmp_path / "copy", lambda table: table.drop(columns="cardiomegaly").iloc[:, ::-1]
    )
    settings = tiny | {"precision": "fp32", "external_patients": "different"}
    result = radpair.study(chests, tmp_path / "out", external=copy, settings=settings)
    scores = predictions(result).pivot(index=["run", "id", "label"], columns="test_set", values="score")
    assert scores.dropna()["copy"].tolist() == pytest.approx(scores.dropna()["internal"].tolist(), abs=1e-5)
    trained_on = splits["split"].isin(["pretrain", "finetune"]).sum()
    assert result.manifest["data"]["external"]["copy"]["excluded"] == {
        "image also in the training data": trained_on
    }


def test_test_labels_change_no_prediction(chests, tiny, tmp_path):
    def scores(name, flip):
        def edit(table):
            test = table["patient"] > table["patient"][90]
            return table.assign(
                split=np.where(test, "test", "train"), fracture=table["fracture"] ^ (test & flip)
            )

        return predictions(
            radpair.study(edited_copy(chests, tmp_path / name, edit), tmp_path / name / "out", settings=tiny)
        )

    true, flipped = scores("true", False), scores("flipped", True)
    assert true["score"].equals(flipped["score"])
    assert not true["truth"].equals(flipped["truth"])


def test_only_what_is_new_runs_and_nothing_is_lost(chests, tiny, tmp_path):
    first = radpair.study(chests, tmp_path, settings=tiny)
    done, page, written = stamps(tmp_path), first.report.read_text(), first.report.stat().st_mtime_ns
    assert radpair.study(chests, tmp_path, settings=tiny).report.stat().st_mtime_ns == written
    first.report.unlink()
    assert radpair.study(chests, tmp_path, settings=tiny).report.read_text() == page
    assert stamps(tmp_path) == done

    other = radpair.study(chests, tmp_path, settings=tiny | {"seeds": 3, "scenarios": ["general"]})
    assert {name for name, stamp in stamps(tmp_path).items() if done.get(name) != stamp} == {"general_p0_s2"}
    assert set(done) < set(stamps(tmp_path))
    assert (
        set(predictions(other)["run"]) == set(other.results["run"]) == {f"general_p0_s{n}" for n in range(3)}
    )


def test_raising_either_count_of_seeds_runs_only_what_is_new(chests, tiny, tmp_path):
    def new_runs(pretrainings, seeds):
        before = stamps(tmp_path)
        changes = {"scenarios": ["mlm", "random"], "pretrain.seeds": pretrainings, "seeds": seeds}
        radpair.study(chests, tmp_path, settings=tiny | changes)
        return {name for name, _ in stamps(tmp_path).items() - before.items()}

    assert new_runs(1, 1) == {"mlm_p0", "mlm_p0_s0", "random_p0_s0"}
    assert new_runs(2, 1) == {"mlm_p1", "mlm_p1_s0", "random_p1_s0"}
    assert new_runs(2, 2) == {"mlm_p0_s1", "mlm_p1_s1", "random_p0_s1", "random_p1_s1"}
    assert pd.read_parquet(tmp_path / "predictions").groupby("run")["score"].sum().nunique() == 8


def test_the_drop_is_over_the_labels_that_both_sets_define(whole):
    shared = whole.results.query("scenario == 'mlm' and label in ['fracture', 'effusion']")
    means = shared.groupby("test_set")["auc"].mean()
    drop = whole.external_drop.set_index("scenario").loc["mlm"]
    assert (drop["labels"], drop["drop"]) == (2, pytest.approx(means["internal"] - means["clinic"]))


def test_a_report_needs_only_the_folder(whole, tmp_path):
    copy = shutil.copytree(whole.folder, tmp_path / "moved", ignore=shutil.ignore_patterns("*.safetensors"))
    for path in (*copy.glob("*.csv"), copy / "report.html"):
        path.unlink()
    radpair.report(copy)
    for name in ("report.html", "results.csv", "summary.csv", "comparisons.csv"):
        assert (copy / name).read_text() == (whole.folder / name).read_text()


def test_workers_give_the_predictions_of_one_process(chests, external, tiny, tmp_path):
    alone, side_by_side = (
        radpair.study(
            chests, tmp_path / str(n), external=external, settings=tiny | {"workers": n, "threads": n}
        )
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(predictions(side_by_side), predictions(alone), check_exact=True)


def test_a_resumed_study_keeps_its_thread_count(chests, tiny, tmp_path):
    radpair.study(chests, tmp_path, settings=tiny | {"seeds": 1, "threads": 3})
    radpair.study(chests, tmp_path, settings=tiny | {"workers": 2, "threads": 2})
    assert json.loads((tmp_path / "runs/finetune/general_p0_s1/run.json").read_text())["threads"] == 3


def test_the_report_credits_the_machines_that_did_the_runs(chests, tiny, tmp_path, monkeypatch):
    def credited(hardware, seeds):
        monkeypatch.setattr(Compute, "hardware", hardware)
        result = radpair.study(chests, tmp_path, settings=tiny | {"seeds": seeds, "scenarios": ["general"]})
        return re.findall(r"Hardware: (\w+)", result.report.read_text())

    assert credited("cluster", seeds=1) == ["cluster"]
    assert credited("laptop", seeds=1) == ["cluster"]
    assert credited("laptop", seeds=2) == ["cluster", "laptop"]


def test_a_users_file_among_the_predictions_stays(chests, tiny, tmp_path):
    radpair.study(chests, tmp_path, settings=tiny)
    (tmp_path / "predictions/my_patients_subset.parquet").touch()
    radpair.study(chests, tmp_path, settings=tiny | {"seeds": 1, "scenarios": ["general"]})
    assert {path.stem for path in tmp_path.glob("predictions/*")} == {"my_patients_subset", "general_p0_s0"}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("losses.csv", ""),
        ("losses.csv", "step,task,split,loss,accuracy"),
        ("run.json", "{}"),
        ("predictions.parquet", "x"),
    ],
)
def test_a_damaged_file_of_a_run_is_named(chests, tiny, tmp_path, file, text):
    settings = tiny | {"seeds": 1, "scenarios": ["general"]}
    radpair.study(chests, tmp_path, settings=settings)
    (tmp_path / "runs/finetune/general_p0_s0" / file).write_text(text)
    with pytest.raises(RadpairError, match=f"general_p0_s0/{file}"):
        radpair.study(chests, tmp_path, settings=settings)


def test_an_external_patient_who_is_also_internal(whole, chests, other_chests, tiny, tmp_path):
    patients = pd.read_csv(whole.folder / "splits.csv").groupby("split")["patient"].first()

    def edit(table):
        table.loc[:3, "patient"] = patients.str.upper().to_numpy()
        return table.assign(hernia=[-1, *[0] * 29])  # no label of the study, so no reason to stop

    def excluded(**choice):
        settings = tiny | {"seeds": 1, "scenarios": ["general"], **choice}
        result = radpair.study(chests, tmp_path / str(choice), external=later, settings=settings)
        return result.manifest["data"]["external"]["later"]["excluded"]

    later = edited_copy(other_chests, tmp_path / "later", edit)
    with pytest.raises(
        RadpairError, match=r"row 2: the patient .* \(3 more rows.*\n.*external_patients=same"
    ):
        excluded()
    assert excluded(external_patients="same") == {"patient also in the training data": 2}
    assert excluded(external_patients="different") == {}


@pytest.mark.parametrize(("column", "cell"), [("image", "nowhere.png"), ("text", "")])
def test_a_given_test_split_is_never_replaced(chests, tiny, tmp_path, column, cell):
    def edit(table):
        test = table["patient"] > table["patient"][90]
        return table.assign(split=np.where(test, "test", "train"), **{column: table[column].mask(test, cell)})

    with pytest.raises(RadpairError, match="every row of its test split was left out"):
        radpair.study(edited_copy(chests, tmp_path / "data", edit), tmp_path / "out", settings=tiny)


def test_a_study_without_patients_says_so(whole, chests, tiny, tmp_path):
    result = radpair.study(chests, tmp_path, settings=tiny, columns={"patient": "none"})
    assert result.manifest["data"]["internal"]["columns"] == {"image": "image", "text": "text", "id": "id"}
    assert "No patients were named" in result.report.read_text()
    assert "No patients were named" not in whole.report.read_text()


def test_other_data_or_settings_are_never_mixed_in(chests, external, tiny, tmp_path):
    out = tmp_path / "out"
    radpair.study(chests, out, settings=tiny)
    before = {path: path.read_bytes() for path in out.rglob("?*.*")}
    reworded = edited_copy(chests, tmp_path / "data", lambda table: table.assign(text=table["text"] + " rib"))
    attempts = {
        "pretrain.steps was 12 and is now 13": (chests, {"settings": tiny | {"pretrain.steps": 13}}),
        "tasks.itm.rate was": (chests, {"settings": tiny | {"tasks.itm.rate": 0.4, "scenarios": ["itm"]}}),
        "finetune.epochs.*\n.*keep only its pretrainings": (
            chests,
            {"settings": tiny | {"finetune.epochs": 1}},
        ),
        "external.clinic": (chests, {"settings": tiny, "external": external}),
        "data has changed": (reworded, {"settings": tiny}),
    }
    for message, (data, options) in attempts.items():
        with pytest.raises(RadpairError, match=message):
            radpair.study(data, out, **options)
    assert {path: path.read_bytes() for path in out.rglob("?*.*")} == before


def test_a_nan_loss_is_explained_and_keeps_the_pretraining(chests, tiny, tmp_path):
    radpair.study(chests, tmp_path, settings=tiny)
    shutil.rmtree(tmp_path / "runs/finetune")
    done = stamps(tmp_path)
    with pytest.raises(
        RadpairError, match=r"finetune/mlm\+mfr\+itm_p0_s0.*\n.*NaN.*\n.*finetune\.learning_rate"
    ):
        radpair.study(chests, tmp_path, settings=tiny | {"finetune.learning_rate": 1e30})
    assert not (tmp_path / "results.csv").exists()
    assert not list(tmp_path.glob("predictions/*"))
    assert radpair.status(tmp_path).count("failed") == 4
    radpair.study(chests, tmp_path, settings=tiny | {"finetune.learning_rate": 1e-4})
    assert done.items() < stamps(tmp_path).items()


def test_a_diverged_pretraining_is_flagged_and_the_rest_is_reported(chests, tiny, tmp_path):
    with pytest.raises(RadpairError, match="NaN"):
        radpair.study(chests, tmp_path, settings=tiny | {"pretrain.learning_rate": 1e30})
    assert set(pd.read_csv(tmp_path / "results.csv")["scenario"]) == {"general"}
    assert pd.read_csv(tmp_path / "flags.csv").iloc[0, :2].tolist() == ["diverged", "mlm+mfr+itm_p0"]


def test_a_folder_with_other_work_or_in_use_is_refused(chests, tiny, tmp_path):
    with (
        OutputFolder(tmp_path, "study").locked(),
        pytest.raises(RadpairError, match="Another radpair command"),
    ):
        radpair.study(chests, tmp_path, settings=tiny)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(RadpairError, match="holds other files"):
        radpair.study(chests, tmp_path, settings=tiny)


def test_labels_are_checked_before_training(chests, other_chests, tiny, tmp_path):
    unlabelled = edited_copy(other_chests, tmp_path / "a", lambda table: table.iloc[:, :4])
    negative = edited_copy(chests, tmp_path / "b", lambda table: table.iloc[:, :4].assign(mass=0))
    attempts = {
        "no labels": (unlabelled, []),
        "shares no label": (chests, unlabelled),
        "both positive": (negative, []),
    }
    for message, (data, others) in attempts.items():
        with pytest.raises(RadpairError, match=message):
            radpair.study(data, tmp_path / "out", external=others, settings=tiny)


def test_an_unreadable_image_is_counted_and_the_study_goes_on(chests, tiny, tmp_path):
    data = shutil.copytree(chests, tmp_path / "data")
    min(data.glob("images/*")).write_text("not a picture")
    result = radpair.study(data, tmp_path / "out", settings=tiny)
    assert len(pd.read_csv(result.folder / "splits.csv")) == 119
    assert "unreadable image,1,119" in (result.folder / "tables/funnel_internal.csv").read_text()


def test_a_dry_run_lists_the_runs_and_foresees_the_disk(chests, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("radpair.studies.pretext.estimate._SECONDS_PER_TIMING", 0)
    out = tmp_path / "out"
    estimate = radpair.study(chests, out, settings=tiny, dry_run=True)
    assert not out.exists()
    assert (estimate.runs["seconds"] > 0).all()
    assert estimate.runs["run"].tolist() == radpair.study(chests, out, settings=tiny).manifest["runs"]
    assert estimate.folder_bytes == pytest.approx(
        sum(p.stat().st_size for p in out.glob("runs/*/*/*")), rel=0.2
    )
    assert radpair.study(chests, out, settings=tiny, dry_run=True).seconds == 0


def test_training_only_the_texts_words_changes_nothing(chests, external, tiny, tmp_path, monkeypatch):
    def fine_tune(name):
        settings = tiny | {"scenarios": ["general"], "seeds": 1, "precision": "fp32"}
        result = radpair.study(chests, tmp_path / name, external=reworded, settings=settings)
        return predictions(result), load_file(
            result.folder / "runs/finetune/general_p0_s0/classifier.safetensors"
        )

    # No training text has these three tokens.
    reworded = edited_copy(external, tmp_path / "new", lambda table: table.assign(text="[ mask ] effusion"))
    scores, weights = fine_tune("some")
    monkeypatch.setattr(TextEmbedding, "train_only_words", lambda *_: None)
    expected_scores, expected_weights = fine_tune("all")
    pd.testing.assert_frame_equal(scores, expected_scores, atol=1e-6)
    torch.testing.assert_close(weights, expected_weights, atol=1e-5, rtol=0)


def test_bf16_scores_stay_near_fp32_on_any_cpu(chests, tiny, tmp_path):
    settings = tiny | {"scenarios": ["mlm+mfr+itm"], "seeds": 1}
    exact, rough = (
        predictions(radpair.study(chests, tmp_path / name, settings=settings | {"precision": name}))["score"]
        for name in ("fp32", "bf16")
    )
    assert 0 < (exact - rough).abs().max() < 0.02
