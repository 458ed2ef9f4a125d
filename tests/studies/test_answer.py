"""The opening of the report, for studies whose true AUROCs are planted."""

import shutil

import numpy as np
import pandas as pd
import pytest
from planted_study import plant_study

import radpair
from radpair.reporting.study.findings import findings
from radpair.reporting.study.opening import build_answer_table, build_opening
from radpair.studies.pretext.analysis.verdict import Verdict, judge_test
from radpair.studies.pretext.scenarios import SCENARIOS

pytestmark = pytest.mark.usefixtures("no_figures")

PREVALENCES = {"rare": 0.2, "common": 0.4}
REPEATED = {"pretrain.seeds": 6, "seeds": 1}


def report_planted_study(directory, get_auc, changes, image_only_auc=None, patient_count=800):
    changes = {"statistics.resamples": 200, "controls": []} | changes
    sizes = {"internal": patient_count}
    plant_study(directory, get_auc, PREVALENCES, sizes, changes, image_only_auc=image_only_auc)
    return radpair.report(directory)


def get_noisy_auc(scenario, pretrain_seed, *_):
    """All scenarios are equally good, and each pretraining varies by 0.02."""
    return np.random.default_rng([list(SCENARIOS).index(scenario), pretrain_seed]).normal(0.75, 0.02)


def get_image_only_auc(scenario, *_):
    return 0.8 if scenario == "mlm" else 0.7


def test_one_pretraining_compares_encoders_and_tests_no_objective(tmp_path):
    result = report_planted_study(tmp_path, get_noisy_auc, {"seeds": 8}, patient_count=2000)
    assert (result.comparisons["p_holm"] < 0.05).any()  # these encoders do differ
    for name in ("effects.csv", "label_spread_mlm.csv"):
        table = pd.read_csv(tmp_path / name)
        assert table["difference"].notna().all()
        assert table[["ci_low", "ci_high", "p", "p_holm"]].isna().all(axis=None)
    assert "encoder" in build_opening(result)[0]
    assert findings(result) == {}
    assert "makes no claim about objectives" in result.report.read_text()


def test_repeated_pretraining_reports_a_null_result_with_what_it_excludes(tmp_path):
    result = report_planted_study(tmp_path, get_noisy_auc, REPEATED)
    table = pd.read_csv(tmp_path / "answer.csv").dropna(subset="verdict")
    assert set(table["verdict"]) == {"no difference detected"}
    assert (result.effects["p_holm"] > 0.05).all()
    assert table["excluded_effect"].equals(table[["ci_low", "ci_high"]].abs().max(axis=1))
    # The seeds dominate the variance, so about four times as many halve an interval.
    assert 18 <= table["seeds_to_halve"].median() <= 40
    assert "no scenario is shown to beat general" in build_opening(result)[0]
    row = next(row for row in build_answer_table(result).rows if row.name == table["scenario"].iloc[0])
    bound = float(row.cells[2].text.rpartition("±")[2])
    assert 0 <= bound - table["excluded_effect"].iloc[0] < 0.001


@pytest.mark.parametrize(
    ("bag_of_words_auc", "text_auc", "reveals_labels"),
    [(0.98, 0.97, True), (0.8, 0.97, False), (0.55, 0.55, False)],
)
def test_the_image_only_result_leads_where_the_text_gives_the_labels_away(
    tmp_path, bag_of_words_auc, text_auc, reveals_labels
):
    def get_auc(scenario, *_):
        return {"control:bag-of-words": bag_of_words_auc, "control:linear-probe": 0.72}.get(
            scenario, text_auc
        )

    changes = {"scenarios": ["mlm", "itm", "general"], "controls": ["bag-of-words", "linear-probe"]}
    result = report_planted_study(tmp_path, get_auc, REPEATED | changes, get_image_only_auc)
    answer, words, probe = build_opening(result)
    assert answer.startswith("From the image alone, mlm beats general") == reveals_labels
    assert ("The text gives the labels away" in words) == reveals_labels
    assert result.answer["auc"].max() == pytest.approx(0.8 if reveals_labels else text_auc, abs=0.04)
    assert probe.endswith("From the image alone, it is beaten by mlm.")
    tests = result.controls.query("control == 'control:linear-probe' and label == 'average'")
    assert tests["difference"].tolist() == pytest.approx([0.08, -0.02, -0.02], abs=0.03)


@pytest.mark.parametrize(
    ("difference", "margin", "p_holm", "expected"),
    [
        (0.004, 0.002, 0.001, Verdict.NEGLIGIBLE),
        (0.001, 0.004, 0.9, Verdict.NEGLIGIBLE),
        (0.008, 0.004, 0.01, Verdict.SLIGHTLY_HIGHER),
        (-0.008, 0.004, 0.01, Verdict.SLIGHTLY_LOWER),
        (0.03, 0.01, 0.01, Verdict.HIGHER),
        (-0.03, 0.01, 0.01, Verdict.LOWER),
        (0.03, 0.025, 0.2, Verdict.NOT_DETECTED),
        (0.03, np.nan, np.nan, Verdict.UNTESTED),
    ],
)
def test_verdicts_separate_negligible_from_undetected(difference, margin, p_holm, expected):
    interval = {"ci_low": difference - margin, "ci_high": difference + margin}
    assert judge_test({"difference": difference, "p_holm": p_holm} | interval, 0.01) == expected


def test_intervals_are_clipped_to_possible_values(tmp_path):
    def get_auc(scenario, pretrain_seed, seed, *_):
        return 0.95 if (scenario == "mlm") == (seed == 0) else 0.1

    result = report_planted_study(tmp_path, get_auc, {"scenarios": ["mlm", "general"], "seeds": 2})
    assert result.comparisons[["ci_low", "ci_high"]].to_numpy().tolist() == [[-1, 1]] * 3
    assert result.summary[["ci_low", "ci_high"]].stack().between(0, 1).all()


def test_flags_follow_the_results_and_only_what_was_run_is_explained(tmp_path):
    result = report_planted_study(tmp_path, lambda *_: 0.4, {"scenarios": ["mlm", "general"], "seeds": 2})
    page = result.report.read_text()
    assert page.index('class="answer"') < page.index("<h2>By label") < page.index("<h2>Flags")
    body = page[: page.index("Departures from")]
    for absent in ("masked feature regression", "random weights", "seven", "bag of words", "quick study"):
        assert absent not in body


def test_a_large_gain_with_a_wide_interval_does_not_blame_the_text(tmp_path):
    def get_auc(scenario, pretrain_seed, *_):
        return 0.74 if scenario == "control:bag-of-words" else [0.88, 0.99][pretrain_seed]

    changes = {"scenarios": ["general"], "controls": ["bag-of-words"], "pretrain.seeds": 2, "seeds": 1}
    result = report_planted_study(tmp_path, get_auc, changes, get_image_only_auc)
    assert (result.controls["p_holm"] > 0.05).all()
    assert not result.primary.text_reveals_labels


def test_an_unfinished_image_only_variant_supports_no_claim_about_objectives(tmp_path):
    changes = {"scenarios": ["mlm", "general"], "controls": ["bag-of-words"], "pretrain.seeds": 2, "seeds": 4}
    report_planted_study(tmp_path, lambda *_: 0.95, changes, get_image_only_auc)
    for run_directory in tmp_path.glob("runs/finetune/*_p1_s*@*"):
        shutil.rmtree(run_directory)
    result = radpair.report(tmp_path)
    assert build_opening(result)[0].startswith("From the image alone, this mlm encoder beats general")
    assert "over 4 fine-tuning seeds" in result.report.read_text()


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [("general", "mlm beats general"), ("itm", "highest macro AUROC is that of mlm")],
)
def test_all_pairs_still_name_the_best_scenario(tmp_path, baseline, expected):
    changes = {"scenarios": ["mlm", baseline], "statistics.against": "all"}
    assert (
        expected in build_opening(report_planted_study(tmp_path, get_image_only_auc, REPEATED | changes))[0]
    )


def test_a_null_answer_is_not_followed_by_findings_from_other_families(tmp_path):
    def get_auc(scenario, *_):
        return 0.9 if scenario == "mlm" else 0.98

    changes = {"scenarios": ["mlm", "general"], "controls": ["bag-of-words"]}
    result = report_planted_study(tmp_path, get_auc, REPEATED | changes, lambda *_: 0.7)
    assert result.comparisons["p_holm"][0] < 0.05
    assert (result.primary.is_image_only, findings(result)) == (True, {})
