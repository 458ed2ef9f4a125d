import os
import shutil
import subprocess
import sys

import pytest
import torch
from legacy_checkpoints import copy_as_legacy, save_legacy_mask_rcnn
from safetensors.torch import load_file, save_file
from torchvision.ops import box_convert, box_iou
from torchvision.transforms.functional import normalize
from transformers import DetrForObjectDetection

from radpair import RadpairError
from radpair.backbones import mask_rcnn
from radpair.backbones.detr import Detr
from radpair.backbones.grid import Grid
from radpair.backbones.mask_rcnn import MaskRcnn, choose_boxes
from radpair.core.device import Compute, ComputeSettings
from radpair.core.hashing import hash_file
from radpair.images.decode import read_pixels

FP32, BF16 = (Compute.choose(ComputeSettings(device="cpu", precision=name)) for name in ("fp32", "bf16"))
SIDE = 128


@pytest.fixture(scope="module")
def pixels(chests):
    """Two chests and a blank picture."""
    drawn = [torch.tensor(read_pixels(path, SIDE)) for path in sorted(chests.glob("images/*"))[:2]]
    return torch.stack([*drawn, torch.zeros_like(drawn[0])])


def loaded(backbone):
    backbone.load()
    return backbone


@torch.inference_mode()
def test_detr_pools_its_third_stage_over_its_best_boxes(pixels):
    detr = loaded(Detr(Detr.default, SIDE, FP32))
    regions, boxes, classes = detr(pixels)
    assert (regions.shape, boxes.shape) == ((3, 36, 1024), (3, 36, 4))

    stock = DetrForObjectDetection.from_pretrained(detr.files.file.parent).eval()
    image = normalize(pixels[1].permute(2, 0, 1) / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None]
    found = stock(image)
    best = found.logits[0].softmax(-1)[:, :-1].amax(-1).argsort(descending=True)[:36]
    expected = box_convert(found.pred_boxes[0, best], "cxcywh", "xyxy").clamp(0, 1)
    assert torch.cdist(expected, boxes[1]).amin(1).max() < 1e-3
    assert detr.classes == found.logits.shape[-1] - 1
    assert classes[1].equal(found.logits[0, best, :-1].argmax(-1))
    stage = stock.model.backbone.model(image)[-2]
    assert stage.shape[-1] == SIDE // 16
    fine = torch.nn.functional.interpolate(stage, size=SIDE, mode="bilinear")[0]
    for region, box in zip(regions[1], boxes[1], strict=True):
        left, top, right, bottom = (box * SIDE).int().tolist()
        assert (
            torch.cosine_similarity(region, fine[:, top : bottom + 1, left : right + 1].mean((1, 2)), 0)
            > 0.97
        )


@pytest.mark.parametrize("extractor", [Grid, Detr])
def test_legacy_checkpoint_gives_the_same_regions(extractor, tiny_backbone, pixels, tmp_path):
    original = loaded(extractor(str(tiny_backbone) if extractor is Grid else Detr.default, SIDE, FP32))
    directory = copy_as_legacy(original.files.file.parent, tmp_path / "legacy")
    torch.testing.assert_close(loaded(extractor(str(directory), SIDE, FP32))(pixels), original(pixels))


def test_detr_with_a_missing_weight_is_an_error(tmp_path):
    folder = Detr(Detr.default, SIDE, FP32).files.file.parent
    shutil.copy(folder / "config.json", tmp_path)
    weights = load_file(folder / "model.safetensors")
    save_file({k: v for k, v in weights.items() if k.startswith("model.")}, tmp_path / "model.safetensors")
    with pytest.raises(RadpairError, match="it lacks bbox_predictor"):
        Detr(str(tmp_path), SIDE, FP32).load()


@torch.inference_mode()
def test_mask_rcnn_gives_its_box_head_before_the_last_relu(stock_rcnn, rcnn_folder, pixels):
    regions, boxes, classes = loaded(MaskRcnn(str(rcnn_folder), SIDE, FP32))(pixels[:1])
    assert (regions.shape, boxes.shape) == ((1, 36, 1024), (1, 36, 4))

    seen = {}
    heads = stock_rcnn.roi_heads
    heads.box_head.fc7.register_forward_hook(lambda _, __, output: seen.update(features=output.clone()))
    heads.score_thresh, heads.detections_per_img = 0, 1
    [top] = stock_rcnn([pixels[0].permute(2, 0, 1) / 255])
    nearest = torch.cdist(regions[0], seen["features"], p=1).min(1)
    assert (nearest.values / regions[0].abs().sum(1)).max() < 1e-2
    assert len(nearest.indices.unique()) == 36
    assert regions.min() < 0
    assert (boxes[0, 0] * SIDE).tolist() == pytest.approx(top["boxes"][0].tolist(), abs=0.1)
    assert classes[0, 0] == top["labels"][0] - 1
    assert box_iou(boxes[0], boxes[0]).triu(1).max() <= 0.5


def test_detectors_give_36_regions_of_a_blank_picture_in_bf16(rcnn_folder, pixels):
    for backbone in (MaskRcnn(str(rcnn_folder), 100, BF16), Detr(Detr.default, 100, BF16)):
        regions, boxes, _ = loaded(backbone)(pixels[2:, :100, :100])
        assert regions.shape == (1, 36, 1024)
        assert regions.isfinite().all()
        assert 0 <= boxes.min() <= boxes.max() <= 1


def test_too_few_boxes_are_filled_from_the_suppressed_and_then_repeated():
    boxes = torch.tensor([[0, 0, 9, 9], [0, 0, 10, 10], [20, 20, 30, 30.0]])
    assert choose_boxes(boxes, torch.tensor([0.8, 0.9, 0.1])).tolist() == [1, 2, 0] * 12


def test_legacy_mask_rcnn_download_is_verified_and_loads(
    stock_rcnn, rcnn_folder, server, tmp_path, monkeypatch
):
    file = server.folder / "maskrcnn_resnet50_fpn_coco-test.pth"
    save_legacy_mask_rcnn(stock_rcnn, file)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(mask_rcnn, "URL", f"{server.url}/{file.name}")
    with pytest.raises(RadpairError, match="SHA-256 does not start with bf2d0c1e"):
        MaskRcnn(MaskRcnn.default, SIDE, FP32)

    monkeypatch.setattr(mask_rcnn, "SHA256_START", hash_file(file)[:8])
    downloaded = loaded(MaskRcnn(MaskRcnn.default, SIDE, FP32))
    assert downloaded.files.file == tmp_path / "hub/checkpoints" / file.name
    pixels = torch.randint(256, (1, SIDE, SIDE, 3), dtype=torch.uint8)
    torch.testing.assert_close(downloaded(pixels), loaded(MaskRcnn(str(rcnn_folder), SIDE, FP32))(pixels))


def test_every_extractor_works_offline_from_a_folder(chests, tiny_backbone, rcnn_folder, tmp_path):
    detr = Detr(Detr.default, SIDE, FP32).files.file.parent
    (tmp_path / "pairs.csv").write_text(f"image,text\n{min(chests.glob('images/*'))},x\n")
    code = """import sys, radpair
for name, folder in zip(["grid", "maskrcnn", "detr"], sys.argv[1:]):
    settings = {"features.backbone": folder, "features.pixels": 100}
    print(radpair.features(".", extractor=name, settings=settings).regions)"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "TORCH_HOME": str(tmp_path)}
    command = [sys.executable, "-c", code, tiny_backbone, rcnn_folder, detr]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["9", "36", "36"]
    assert all(line.startswith("Extracting") for line in done.stderr.splitlines())
