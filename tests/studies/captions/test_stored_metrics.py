"""An output directory whose BERTScore was computed without idf weights."""

import json
import shutil

import radpair
from radpair.metrics.captions.model_names import LAYERS


def test_directory_keeps_its_idf_setting_and_scores_are_not_mixed(
    contest, tiny_backbone, tiny_bert, tmp_path, monkeypatch
):
    monkeypatch.setitem(LAYERS, "microsoft/deberta-xlarge-mnli", 1)
    model = shutil.copytree(tiny_bert, tmp_path / "deberta-xlarge-mnli")
    defaults = {"backbones": f"{tiny_backbone}@64", "threads": 1, "bertscore.model": str(model)}

    def compute_scores(changes):
        settings = defaults | changes
        return radpair.captions(
            contest, tmp_path / "out", method="words", metrics="bertscore", settings=settings
        ).scores

    without_idf = compute_scores({"bertscore.idf": False})
    path = tmp_path / "out/metrics/bertscore.json"
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"substitutes": {}})
    )  # as the release stored it
    continued = compute_scores({})
    assert (continued["bertscore"], continued["bertscore_is_contest_model"]) == (
        without_idf["bertscore"],
        False,
    )
    with_idf = compute_scores({"bertscore.idf": True})
    assert with_idf["bertscore"] != without_idf["bertscore"]
    assert with_idf["bertscore_is_contest_model"]
