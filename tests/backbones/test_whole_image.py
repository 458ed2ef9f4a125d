import json

import cv2
import numpy as np
import pytest
import timm
import torch
import transformers
from huggingface_hub import constants
from legacy_checkpoints import copy_as_legacy
from PIL import Image
from safetensors.torch import load_file, save_file
from support import blotches

from radpair import RadpairError
from radpair.backbones.whole_image import WholeImage
from radpair.core.device import Compute, ComputeSettings
from radpair.images.preparation import Preparation

CPU = Compute.choose(ComputeSettings(device="cpu", precision="fp32"))
PIXELS = torch.from_numpy(np.stack([np.asarray(blotches(n).convert("RGB")) for n in range(3)]))
TINY = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2}
VIT = TINY | {"image_size": 64, "patch_size": 16}
MODELS = {
    "clip": lambda: transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=VIT)),
    "vit": lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**VIT)),
    "dinov2": lambda: transformers.Dinov2Model(transformers.Dinov2Config(**VIT)),
    # With AVX-512, torch crashes in the backward pass of a strided 1 x 1 convolution of 8 channels.
    "resnet": lambda: transformers.ResNetForImageClassification(
        transformers.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[2, 2])
    ),
}
TIMM = ["test_resnet", "test_efficientnet", "test_convnext", "test_vit"]


def saved(kind, folder):
    torch.manual_seed(0)
    if kind in MODELS:
        (model := MODELS[kind]()).save_pretrained(folder)
        stored = {"size": {"shortest_edge": 64}, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2] * 3}
        (folder / "preprocessor_config.json").write_text(json.dumps(stored))
    else:
        model = timm.create_model(kind)
        timm.models.save_for_hf(model, folder, safe_serialization=True)
    return model.eval()


def features(name, layers, pixels=PIXELS):
    backbone = WholeImage.named(str(name), layers, "backbone", CPU)
    backbone.load()
    return backbone, backbone(pixels)[0][:, 0].float().clone()


@pytest.mark.parametrize("kind", ["clip", "resnet", "test_vit"])
def test_legacy_checkpoint_gives_the_same_features(kind, tmp_path):
    saved(kind, tmp_path / "new")
    copy_as_legacy(tmp_path / "new", tmp_path / "legacy")
    assert features(f"{tmp_path}/legacy@64", 0)[1].equal(features(f"{tmp_path}/new@64", 0)[1])


@pytest.mark.parametrize("kind", [*MODELS, *TIMM])
def test_a_cut_changes_neither_outputs_nor_gradients(kind, tmp_path):
    saved(kind, tmp_path)
    _, expected = features(f"{tmp_path}@64", 0)
    gradients = {}
    for layers in (1, 2, "all"):
        backbone, stored = features(f"{tmp_path}@64", layers)
        vectors = (part := backbone.trained_part())(stored)
        torch.testing.assert_close(vectors, expected, atol=1e-4, rtol=1e-3)
        (vectors * torch.arange(vectors.shape[1])).sum().backward()
        gradients[layers] = {name: parameter.grad for name, parameter in part.named_parameters()}
    assert set() < set(gradients[1]) < set(gradients[2]) < set(gradients["all"])
    for name, gradient in gradients[2].items():
        torch.testing.assert_close(gradient, gradients["all"][name], atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize(
    ("name", "parts"),
    [("efficientnet", {"conv_head", "bn2"}), ("resnet", {"layer4/2"}), ("vit", {"blocks/5", "norm"})],
)
def test_the_last_layer_is_a_block_or_a_convolution(name, parts, tmp_path):
    saved("test_vit", tmp_path)
    trained = WholeImage.named(str(tmp_path) if name == "vit" else name, 1, "backbone", CPU).trained_part()
    names = [name.removeprefix("trained.model/") for name in trained.state_dict()]
    assert {next((part for part in parts if name.startswith(part)), name) for name in names} == parts


def test_clip_in_transformers_format_reads_as_its_own_processor_and_model_do(tmp_path):
    model = saved("clip", tmp_path)
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 64}, crop_size=64)
    processor.save_pretrained(tmp_path)
    (picture := blotches(0).resize((157, 90))).save(tmp_path / "wide.png")
    pixels = WholeImage.named(str(tmp_path), 0, "backbone", CPU).read(tmp_path / "wide.png")
    expected = model.vision_model(**processor(picture, return_tensors="pt")).pooler_output
    torch.testing.assert_close(
        features(tmp_path, 0, torch.tensor(pixels[None]))[1], expected, atol=1e-4, rtol=0
    )


def test_openais_clip_in_timms_format_gets_quick_gelu(tmp_path):
    saved("test_vit", tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["architecture"] = "vit_base_patch32_clip_224"
    config["model_args"] = {"embed_dim": 24, "depth": 2, "num_heads": 2, "num_classes": 1000}
    config["pretrained_cfg"] |= {"tag": "openai", "input_size": [3, 64, 64], "fixed_input_size": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    quick = timm.create_model(
        "vit_base_patch32_clip_quickgelu_224", img_size=64, **config["model_args"]
    ).eval()
    torch.nn.init.normal_(quick.blocks[0].mlp.fc1.weight)
    save_file(quick.state_dict(), tmp_path / "model.safetensors")
    backbone, found = features(tmp_path, 0)
    expected = quick.forward_head(quick.forward_features(backbone.network.images(PIXELS)), pre_logits=True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert backbone.reading.preparation == Preparation("centre", 64)


def test_clahe_is_opencvs_with_the_papers_settings(tmp_path):
    (picture := blotches(0, 224).point(lambda grey: 100 + grey // 4)).save(tmp_path / "faint.png")
    pixels = WholeImage.named("efficientnet", 0, "backbone", CPU).read(tmp_path / "faint.png")
    assert (pixels == cv2.createCLAHE(2.0, (8, 8)).apply(np.asarray(picture))[..., None]).all()


def test_a_sliver_is_cropped_before_it_is_enlarged(tmp_path):
    Image.new("L", (2_000_000, 1), 7).save(tmp_path / "sliver.png")
    assert (Preparation("centre", 224).read(tmp_path / "sliver.png") == 7).all()


@pytest.mark.parametrize("kind", [*MODELS, "test_vit", "test_efficientnet"])
def test_a_saved_copy_gives_the_same_features(kind, tmp_path):
    saved(kind, tmp_path)
    backbone, expected = features(f"{tmp_path}@32", None, PIXELS[:, :32, :32])
    (tmp_path / "copy").mkdir()
    backbone.save(tmp_path / "copy")
    assert features(f"{tmp_path}/copy@32", None, PIXELS[:, :32, :32])[1].equal(expected)


@pytest.mark.parametrize("kind", ["clip", "dinov2", "test_vit"])
def test_bf16_gives_what_autocast_does_and_rounds_no_saved_weight(kind, tmp_path):
    saved(kind, tmp_path)
    plain, exact = features(f"{tmp_path}@32", None, pixels := PIXELS[:, :32, :32])
    bf16 = Compute.choose(ComputeSettings(device="cpu", precision="bf16"))
    (backbone := WholeImage.named(f"{tmp_path}@32", None, "backbone", bf16)).load()
    with torch.inference_mode(), torch.autocast("cpu"):
        expected = plain.network.at_several_depths(plain.network.images(pixels))
    assert backbone(pixels)[0][:, 0].equal(expected)
    (tmp_path / "copy").mkdir()
    backbone.save(tmp_path / "copy")
    assert features(f"{tmp_path}/copy@32", None, pixels)[1].equal(exact)


@pytest.mark.parametrize("kind", ["vit", "test_vit"])
def test_a_missing_weight_is_an_error(kind, tmp_path):
    saved(kind, tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file({k: v for k, v in weights.items() if "cls_token" not in k}, tmp_path / "model.safetensors")
    with pytest.raises(RadpairError, match="cls_token"):
        features(tmp_path, 0)


def test_cached_weights_without_their_config_are_not_taken_for_the_model(tmp_path, monkeypatch):
    repository = tmp_path / "models--some--model"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("a" * 40)
    saved("test_vit", snapshot := repository / "snapshots" / ("a" * 40))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("radpair.core.hub.is_offline_mode", lambda: False)  # so that it tries
    config = (snapshot / "config.json").rename(tmp_path / "config.json")
    monkeypatch.setattr(
        "radpair.core.hub.note", lambda _: config.rename(snapshot / "config.json")
    )  # the download
    assert WholeImage.named("some/model", 0, "backbone", CPU).files.config.is_file()
