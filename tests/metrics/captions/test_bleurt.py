import pytest
from legacy_checkpoints import copy_as_legacy
from metrics.captions.caption_models import PREDICTED, TRUE, write_bleurt

# By the width of the embeddings. From bleurt-pytorch 0.0.1 on transformers 4.46.3, in one padded batch.
SCORES = {
    8: [1.360761, 1.238667, 1.222716, 1.234486, 1.325362, 1.326942, 1.417137, 1.384804, 1.275207, 1.300352],
    None: [
        0.872436,
        0.908997,
        0.995821,
        0.714654,
        0.938819,
        0.810572,
        1.065871,
        1.037619,
        1.024832,
        0.659554,
    ],
}


@pytest.mark.parametrize("narrow", SCORES)
def test_bleurt_gives_bleurt_pytorchs_values(measured, tmp_path, narrow):
    true = [*TRUE, "lung", ".", "", "mass " * 40]
    systems = {"true": true, "a": [*PREDICTED, "", ".", "lung", "the " * 90]}
    folder = write_bleurt(tmp_path / "tiny", narrow)
    result = measured(systems, true, {"metrics": "bleurt", "bleurt.model": str(folder)})
    assert result.by_image["bleurt"]["a"] == pytest.approx(SCORES[narrow], abs=1e-5)
    assert result.substitutes == {"bleurt": "tiny"}


def test_legacy_checkpoint_loads_from_a_directory(measured, tmp_path):
    directory = copy_as_legacy(write_bleurt(tmp_path / "tiny", 8), tmp_path / "legacy")
    result = measured({"a": PREDICTED}, TRUE, {"metrics": "bleurt", "bleurt.model": str(directory)})
    assert result.by_image["bleurt"]["a"] == pytest.approx(SCORES[8][: len(TRUE)], abs=1e-5)


def test_other_weights_than_bleurts_are_refused(measured, tmp_path, tiny_bert):
    folder = write_bleurt(tmp_path / "tiny", 8)
    (folder / "model.safetensors").write_bytes((tiny_bert / "model.safetensors").read_bytes())
    result = measured({"a": ["a"]}, ["a"], {"metrics": "bleurt", "bleurt.model": str(folder)})
    assert "tiny cannot be used" in result.missing["bleurt"]
