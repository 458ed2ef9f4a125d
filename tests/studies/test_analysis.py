"""The numbers of studies whose true AUCs are planted."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from planted_study import plant_study
from sklearn.metrics import average_precision_score, roc_auc_score
from support import edit

import radpair
from radpair import RadpairError
from radpair.reporting.study.cautions import cautions
from radpair.reporting.study.findings import findings
from radpair.reporting.study.opening import build_opening

pytestmark = pytest.mark.usefixtures("no_figures")

LABELS = {"rare": 0.1, "usual": 0.2, "common": 0.4}
FEW = {"scenarios": ["mlm", "general"], "controls": [], "seeds": 5}


def true_auc(scenario, pretrain_seed, seed, test_set, label):
    """MLM adds 0.1. ITM costs 0.06, but only without MLM. The common label needs the image."""
    if scenario.startswith("control"):
        blind = label == "common" and scenario != "control:image-only"
        return 0.5 if blind else true_auc("mlm", pretrain_seed, seed, test_set, label)
    tasks = 0.1 if "mlm" in scenario else -0.06 * ("itm" in scenario)
    return 0.7 + tasks + LABELS[label] / 4 - 0.08 * (test_set != "internal")


def planted(folder, changes, truth=true_auc, labels=LABELS, sizes=None):
    return plant_study(
        folder, truth, labels, sizes or {"internal": 400}, {"statistics.resamples": 200, **changes}
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    sizes = {"internal": 1500, "clinic": 1000}
    return radpair.report(
        planted(tmp_path_factory.mktemp("planted"), {"pretrain.seeds": 5, "seeds": 1}, sizes=sizes)
    )


def test_comparisons_are_each_scenario_against_general_with_holms_correction(whole):
    table = pd.read_csv(whole.folder / "comparisons.csv")
    assert list(table) == ["test_set", "metric", "a", "b", "difference", "ci_low", "ci_high", "p", "p_holm"]
    assert set(table["b"]) == {"general"}
    families = table.groupby(["test_set", "metric"])
    assert families.size().tolist() == [9] * 6
    assert families["p_holm"].min().tolist() == pytest.approx(9 * families["p"].min(), rel=1e-9, abs=0)
    tests = table.query("test_set == 'internal' and metric == 'auc'").set_index("a")
    truth = [true_auc(name, 0, 0, "", "rare") - true_auc("general", 0, 0, "", "rare") for name in tests.index]
    assert tests["difference"].tolist() == pytest.approx(truth, abs=0.02)
    assert tests.query("p_holm > 0.05").index.tolist() == ["mfr", "random"]


def test_the_three_metrics_match_scikit_learn(whole):
    predictions = pd.read_parquet(whole.folder / "predictions", filters=[("test_set", "==", "clinic")])

    def mean(scenario, score, **options):
        runs = predictions[predictions["scenario"] == scenario].groupby("run")
        tables = (run.pivot(index="id", columns="label", values=["truth", "score"]) for _, run in runs)
        return np.mean([score(table["truth"], table["score"], **options) for table in tables])

    expected = [
        mean("itm", score, average=average) - mean("general", score, average=average)
        for score, average in [
            (roc_auc_score, "macro"),
            (roc_auc_score, "weighted"),
            (average_precision_score, "macro"),
        ]
    ]
    tests = whole.comparisons.query("test_set == 'clinic' and a == 'itm'")
    assert tests["metric"].tolist() == ["auc", "weighted_auc", "auprc"]
    assert tests["difference"].tolist() == pytest.approx(expected)


def test_the_effects_are_the_planted_ones(whole):
    effects = whole.effects.query("test_set == 'internal' and metric == 'auc'").set_index("effect")
    truth = dict.fromkeys(effects.index, 0) | {"mlm": 0.13, "itm": -0.03, "mlm x itm": 0.06}
    assert effects["difference"].to_dict() == pytest.approx(truth, abs=0.02)
    assert set(effects.query("p_holm < 0.05").index) == {"mlm", "itm", "mlm x itm"}


def test_the_spread_across_labels_and_the_drop_are_the_planted_ones(whole):
    spread = whole.label_spread.query("test_set == 'internal' and scenario == 'mlm'").iloc[0]
    assert spread["std"] == pytest.approx(np.std([0.025, 0.05, 0.1], ddof=1), abs=0.015)
    assert spread["spearman"] == pytest.approx(1)
    drop = whole.external_drop.set_index("scenario").loc["mlm"]
    assert drop["ci_low"] < 0.08 < drop["ci_high"]
    assert drop["p_holm"] < 0.05


def test_the_findings_say_what_was_planted(whole):
    found = findings(whole)
    verdicts = whole.answer.groupby("verdict")["scenario"].agg(set)
    assert verdicts["higher"] == {"mlm+mfr+itm", "mlm+mfr", "mlm+itm", "mlm", "mlm-text"}
    assert verdicts["lower"] == {"mfr+itm", "itm"}
    assert "interactions: mlm x itm (+0.0" in found["Objectives"]
    assert "against shuffled images: higher for the macro AUROC" in found["The image"]
    assert [label for label in LABELS if f"on {label}" in found["The image"]] == ["common"]
    assert "From the image alone, mlm+mfr+itm reaches 0.8" in found["The image"]
    assert ": lower for 10 scenarios." in found["External data"]
    assert "is beaten by" in build_opening(whole)[1]
    assert whole.flags.empty


def test_where_nothing_differs_nothing_is_found(tmp_path):
    result = radpair.report(
        planted(tmp_path, FEW | {"controls": ["bag-of-words", "text-only"]}, lambda *_: 0.8)
    )
    assert result.answer["verdict"].dropna().tolist() == ["no difference detected"]
    assert "against no image: no difference detected for the macro AUROC" in findings(result)["The image"]
    assert "no scenario is shown to beat a bag of words" in build_opening(result)[1]


def test_the_labels_that_need_the_text_are_named(tmp_path):
    def truth(scenario, pretrain_seed, seed, test_set, label):
        return 0.5 if (scenario, label) == ("control:image-only", "usual") else 0.9

    found = findings(radpair.report(planted(tmp_path, FEW | {"controls": ["image-only"]}, truth)))[
        "The image"
    ]
    assert "the text helps on average" in found
    assert [label for label in LABELS if f"on {label}" in found] == ["usual"]


@pytest.mark.parametrize(("pretrain_seeds", "seeds"), [(1, 12), (12, 1)])
def test_steadier_composites_are_found(tmp_path, pretrain_seeds, seeds):
    noise = np.random.default_rng(0).normal(size=(2, 12))

    def truth(scenario, pretrain_seed, seed, *_):
        index = pretrain_seed + seed
        return 0.7 + (0.2 + 0.005 * noise[0, index] if "+" in scenario else 0.06 * noise[1, index])

    changes = {"scenarios": ["mlm+mfr", "mlm"], "pretrain.seeds": pretrain_seeds, "seeds": seeds}
    result = radpair.report(planted(tmp_path, FEW | changes, truth))
    spreads = result.averages.query("label == 'average'").groupby("scenario")["auc"].std()
    assert result.seed_spread["ratio"][0] == pytest.approx(spreads["mlm+mfr"] / spreads["mlm"])
    assert result.seed_spread["p_holm"][0] < 0.05
    assert ("across seeds: smaller" in findings(result).get("Seeds and labels", "")) == (pretrain_seeds > 1)


def test_the_chance_in_pretraining_widens_the_interval(tmp_path):
    def truth(scenario, pretrain_seed, *_):
        return 0.75 + (scenario == "mlm") * [0.1, -0.1, 0.05, -0.05, 0][pretrain_seed]

    one, five = (
        radpair.report(planted(tmp_path / str(n), FEW | {"pretrain.seeds": n}, truth)) for n in (1, 5)
    )
    assert one.comparisons["ci_low"][0] > 0.05
    assert five.comparisons["ci_low"][0] < -0.08
    assert not any("one pretraining seed" in caution for caution in cautions(five))


@pytest.mark.parametrize(
    ("seeds", "verdict", "limit"),
    [(1, "untested", "no intervals"), (2, "no difference detected", "2 fine-tuning seeds")],
)
def test_the_seed_count_limits_the_verdict(tmp_path, seeds, verdict, limit):
    result = radpair.report(planted(tmp_path, FEW | {"seeds": seeds}, lambda *_: 0.8))
    assert result.answer["verdict"].dropna().tolist() == [verdict]
    assert limit in cautions(result)[0]
    assert result.comparisons["p"].isna().all() == (seeds == 1)
    assert result.delong["p"].notna().all()


def test_whole_patients_are_drawn(tmp_path):
    def width():
        summary = radpair.report(tmp_path).summary.query("label == 'average'")
        return (summary["ci_high"] - summary["ci_low"]).mean()

    planted(tmp_path, FEW)
    before = width()
    for path in (tmp_path / "cases.parquet", *tmp_path.glob("predictions/*")):
        table = pd.read_parquet(path)
        pd.concat([table.assign(id=table["id"] + copy) for copy in "abcd"]).to_parquet(path, index=False)
    assert width() == pytest.approx(before, rel=0.15)  # drawing cases would halve it


def test_a_second_pretraining_of_some_scenarios_makes_pretrainings_the_repeats_of_all(tmp_path):
    def truth(scenario, pretrain_seed, *_):
        return 0.75 + (scenario != "general") * [0.1, -0.1][pretrain_seed]

    planted(tmp_path, FEW | {"scenarios": ["mlm", "itm", "general"], "pretrain.seeds": 2}, truth)
    for run in (*tmp_path.glob("runs/*/itm_p1*"), *tmp_path.glob("runs/*/mlm_p1_s[1-4]")):
        shutil.rmtree(run)
    result = radpair.report(tmp_path)
    verdicts = result.answer.dropna(subset="verdict").set_index("scenario")["verdict"]
    assert verdicts.to_dict() == {"mlm": "no difference detected", "itm": "untested"}
    mlm = result.summary.query("scenario == 'mlm' and label == 'average'")
    assert mlm["mean"].item() == pytest.approx(0.75, abs=0.04)  # the six runs' mean is 0.82


def test_a_drop_is_not_denied_for_want_of_seeds(tmp_path):
    result = radpair.report(planted(tmp_path, FEW | {"seeds": 1}, sizes={"internal": 200, "clinic": 200}))
    assert "untested for 2 scenarios" in findings(result)["External data"]


@pytest.mark.parametrize("damaged", ["mlm_p0_s0", "general_p0_s1"])
def test_predictions_that_lack_cases_are_named_and_copied_again(tmp_path, damaged):
    whole = radpair.report(planted(tmp_path, FEW)).results
    path = tmp_path / f"predictions/{damaged}.parquet"
    pd.read_parquet(path)[3:].to_parquet(path)
    with pytest.raises(RadpairError, match=f"{path.name} cannot be read"):
        radpair.report(tmp_path)
    path.unlink()
    assert radpair.report(tmp_path).results.equals(whole)


def test_an_interrupted_report_keeps_the_old_page_only_if_it_is_still_true(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    page = radpair.report(planted(tmp_path, FEW)).report
    monkeypatch.setattr("radpair.reporting.study.contents.figures_of", interrupt)
    for resamples, stays in ((200, True), (300, False)):
        with pytest.raises(KeyboardInterrupt):
            radpair.report(tmp_path, settings={"statistics.resamples": resamples})
        assert page.exists() == stays


def test_all_pairs_on_request(tmp_path):
    planted(tmp_path, FEW | {"scenarios": ["mlm", "itm", "general"]})
    tests = radpair.report(tmp_path, settings={"statistics.against": "all"}).comparisons
    assert set(zip(tests["a"], tests["b"], strict=True)) == {
        ("mlm", "itm"),
        ("mlm", "general"),
        ("itm", "general"),
    }
    assert "detected in 1 of 1: mlm above itm" in (tmp_path / "report.html").read_text()
    assert "all pairs of scenarios" in (tmp_path / "report.html").read_text()
    for settings, message in [
        ({"statistics.against": "mfr"}, "not in this study"),
        ({"seeds": 9}, "cannot change"),
    ]:
        with pytest.raises(RadpairError, match=message):
            radpair.report(tmp_path, settings=settings)


def test_an_unfinished_study_is_compared_on_the_seeds_that_both_sides_have(tmp_path):
    planted(tmp_path, FEW | {"scenarios": ["mlm", "itm", "general"]})
    for run in (*tmp_path.glob("runs/*/itm*"), *tmp_path.glob("runs/*/mlm_p0_s[01]")):
        shutil.rmtree(run)
    result = radpair.report(tmp_path)
    means = result.averages.query("label == 'average' and seed > 1").groupby("scenario")["auc"].mean()
    assert result.comparisons["difference"][0] == pytest.approx(means["mlm"] - means["general"])
    assert "unfinished: 9 of its 17 runs are done" in result.report.read_text()
    shutil.rmtree(tmp_path / "runs/finetune")
    with pytest.raises(RadpairError, match="no finished fine-tuning"):
        radpair.report(tmp_path)


def test_flagged_runs_are_named_and_stay_in_the_tables(tmp_path):
    def truth(scenario, pretrain_seed, seed, *_):
        return 0.45 if (scenario, seed) == ("mlm", 3) else 0.9

    planted(tmp_path, FEW | {"scenarios": ["mlm", "itm"]}, truth, {"usual": 0.3, "rare": 0.01})
    constant = tmp_path / "runs/finetune/itm_p0_s1/predictions.parquet"
    pd.read_parquet(constant).assign(score=0.3).to_parquet(constant, index=False)
    edit(tmp_path / "runs/pretrain/itm_p0/losses.csv", lambda log: log.assign(loss=[0.9, 0.69, 0.69]))
    edit(tmp_path / "runs/finetune/mlm_p0_s0/losses.csv", lambda log: log.assign(loss=[0.7, 30, 30]))
    result = radpair.report(tmp_path)
    assert set(zip(result.flags["flag"], result.flags["subject"], strict=True)) == {
        ("collapsed", "mlm_p0_s3"),
        ("collapsed", "itm_p0_s1"),
        ("diverged", "mlm_p0_s0"),
        ("learnt nothing", "itm_p0"),
        ("too few cases", "rare"),
    }
    assert set(result.summary["seeds"]) == {5}
    assert "mlm_p0_s3" in result.report.read_text()


@pytest.mark.parametrize(
    ("final_losses", "expected_runs"),
    [
        ([0.65, 0.66, 0.685], []),  # gains of 6.2%, 4.8% and 1.2% on a constant's 0.693
        ([0.65, 0.66, 0.692], ["itm_p2"]),
        ([0.675, 0.685, 0.685], ["itm_p1", "itm_p2"]),  # the mean gain is 1.6%
    ],
)
def test_a_small_gain_is_judged_by_the_mean_over_pretrainings(tmp_path, final_losses, expected_runs):
    planted(tmp_path, FEW | {"scenarios": ["itm"], "seeds": 1, "pretrain.seeds": 3})
    for seed, loss in enumerate(final_losses):
        path = tmp_path / f"runs/pretrain/itm_p{seed}/losses.csv"
        edit(path, partial(pd.DataFrame.assign, loss=[0.9, loss, loss]))
    flags = radpair.report(tmp_path).flags
    assert flags.query("flag == 'learnt nothing'")["subject"].tolist() == expected_runs


def test_a_report_removes_only_its_own_outdated_files(tmp_path):
    planted(tmp_path, FEW)
    radpair.report(tmp_path)
    (tmp_path / "tables/mine.tex").touch()
    assert (tmp_path / "tables/comparisons_internal.tex").exists()
    for run in tmp_path.glob("runs/*/general*"):
        shutil.rmtree(run)
    radpair.report(tmp_path)
    assert not (tmp_path / "tables/comparisons_internal.tex").exists()
    assert (tmp_path / "tables/mine.tex").exists()
