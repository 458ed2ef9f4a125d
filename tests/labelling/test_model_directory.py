"""Verification of a model directory, with tiny random backbones trained on synthetic data."""

import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

import radpair
from radpair import RadpairError


@pytest.fixture(scope="module")
def outputs(contest, tiny_backbone, tmp_path_factory):
    """The second backbone has the first one's shapes, and its file's bytes change when it is saved again."""
    directory = tmp_path_factory.mktemp("models")
    second = shutil.copytree(tiny_backbone, directory / "second")
    weights = {
        name: tensor * 1.01 if tensor.ndim > 1 else tensor
        for name, tensor in load_file(second / "model.safetensors").items()
    }
    save_file(weights, second / "model.safetensors", {"format": "pt"})
    settings = {"backbones": [f"{tiny_backbone}@64", f"{second}@64"], "threads": 1, "epochs": 2}
    radpair.concepts(contest, directory / "concepts", settings=settings)
    radpair.captions(contest, directory / "captions", method="words", metrics="rouge1", settings=settings)
    return directory


def edit_metadata(model, change):
    metadata = json.loads((model / "model.json").read_text())
    change(metadata)
    (model / "model.json").write_text(json.dumps(metadata, sort_keys=True))


def downgrade_to_version1(metadata):
    metadata.pop("checksum", None)
    metadata["format_version"] = 1
    metadata["hashes"] = {name: value for name, value in metadata["hashes"].items() if "/" not in name}


def zero_half_of_backbone(model):
    path = model / "backbone-1/model.safetensors"
    contents = path.read_bytes()
    path.write_bytes(contents[: len(contents) // 2].ljust(len(contents), b"\0"))


def change_one_weight(model):
    path = model / "backbone-1/model.safetensors"
    weights = load_file(path)
    weights["conv1.0.weight"][0, 0, 0, 0] += 1
    save_file(weights, path)


def swap_backbones(model):
    for source, target in [
        ("backbone-0", "temporary"),
        ("backbone-1", "backbone-0"),
        ("temporary", "backbone-1"),
    ]:
        (model / source).rename(model / target)


def change_normalization(model):
    path = model / "backbone-0/config.json"
    path.write_text(path.read_text().replace("0.4", "0.9"))


def change_image_size(model):
    edit_metadata(model, lambda metadata: metadata["backbones"][0]["preparation"].update(side=96))


def reverse_labels(model):
    edit_metadata(model, lambda metadata: metadata["labels"].reverse())


def remove_decoder(model):
    (model / "decoder.safetensors").unlink()


def add_backbone_file(model):
    shutil.copy(model / "backbone-1/model.safetensors", model / "backbone-0/other.safetensors")


CORRUPTIONS = {
    zero_half_of_backbone: "backbone-1/model.safetensors",
    change_one_weight: "backbone-1/model.safetensors",
    swap_backbones: r"backbone-\d/model.safetensors",
    change_normalization: "backbone-0",
    change_image_size: r"model\.json|backbone-0",
    reverse_labels: r"model\.json",
    remove_decoder: "decoder.safetensors",
}


def assert_rejected(model, contest, part):
    with pytest.raises(RadpairError, match=f"incomplete or damaged: .*({part})"):
        radpair.predict(model, contest / "test/synthetic_test_0.png")


@pytest.mark.parametrize("job", ["concepts", "captions"])
@pytest.mark.parametrize(("corrupt", "part"), [*CORRUPTIONS.items(), (add_backbone_file, "other")])
def test_corrupt_model_is_rejected(outputs, contest, tmp_path, job, corrupt, part):
    corrupt(model := shutil.copytree(outputs / job / "model", tmp_path / "model"))
    assert_rejected(model, contest, part)


@pytest.mark.parametrize(("corrupt", "part"), CORRUPTIONS.items())
def test_corrupt_version1_model_is_rejected_in_its_output_directory(
    outputs, contest, tmp_path, corrupt, part
):
    model = shutil.copytree(outputs / "concepts", tmp_path / "out") / "model"
    edit_metadata(model, downgrade_to_version1)
    corrupt(model)
    assert_rejected(model, contest, part)


@pytest.mark.parametrize("job", ["concepts", "captions"])
@pytest.mark.parametrize("corrupt", [zero_half_of_backbone, reverse_labels])
def test_corrupt_version1_model_is_rejected_without_a_manifest(outputs, contest, tmp_path, job, corrupt):
    model = shutil.copytree(outputs / job / "model", tmp_path / "model")
    edit_metadata(model, downgrade_to_version1)
    corrupt(model)
    assert_rejected(model, contest, CORRUPTIONS[corrupt])


@pytest.mark.parametrize("job", ["concepts", "captions"])
@pytest.mark.parametrize("change", [downgrade_to_version1, lambda metadata: None])
def test_intact_model_predicts_despite_reformatting_and_unrelated_files(
    outputs, contest, tmp_path, job, change
):
    out = shutil.copytree(outputs / job, tmp_path / "out")
    edit_metadata(out / "model", change)
    for name in ("README.md", "backbone-0/.DS_Store"):
        (out / "model" / name).write_text("unrelated")
    radpair.predict(out, contest / "test", tmp_path / "predicted.csv")
    assert (tmp_path / "predicted.csv").read_text() == (out / "submission.csv").read_text()
