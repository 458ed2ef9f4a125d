"""The PreRadE paper's regions: Mask R-CNN's box head, before its last ReLU, for the 36 best boxes."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from radpair.backbones.base import IMAGENET, REGIONS, RegionBackbone, normalised
from radpair.backbones.layers import fold_frozen_norms
from radpair.core.device import Compute
from radpair.core.errors import RadpairError
from radpair.core.fetch import fetch
from radpair.core.hashing import hash_file
from radpair.core.hub import ModelFiles
from radpair.core.weights import load_weights

# torchvision's COCO_V1. Its name holds the start of its SHA-256.
URL = "https://download.pytorch.org/models/maskrcnn_resnet50_fpn_coco-bf2d0c1e.pth"
SHA256_START = "bf2d0c1e"

_SIDE = 800
_CLASSES = 91
_OVERLAP = 0.5


class MaskRcnn(RegionBackbone):
    extractor = "maskrcnn"
    default = "maskrcnn_resnet50_fpn"
    classes = _CLASSES - 1  # without the background
    kind = "torchvision's maskrcnn_resnet50_fpn"

    def __init__(self, name: str, side: int | None, compute: Compute) -> None:
        file = _download() if name == self.default else _in_folder(Path(name).expanduser())
        self.identity = {"backbone": hash_file(file)}
        if name == self.default and not self.identity["backbone"].startswith(SHA256_START):
            raise RadpairError(
                f"{file} is corrupt: its SHA-256 does not start with {SHA256_START}.\n"
                "Delete it, and it is downloaded again."
            )
        self.files = ModelFiles(name, file, revision=SHA256_START if name == self.default else None)
        self.side, self._compute = side or _SIDE, compute

    def load(self) -> None:
        from torchvision.models.detection import MaskRCNN
        from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

        with self.loading():
            model = MaskRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), _CLASSES)
            model.load_state_dict(load_weights(self.files.file))
        fold_frozen_norms(model.backbone.body, epsilon=0.0)  # as torchvision sets it for these weights
        self._model: Any = model.eval().to(self._compute.device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        from torchvision.models.detection.image_list import ImageList

        model, sizes = self._model, [(self.side, self.side)] * len(pixels)
        images = normalised(pixels, self._compute.device, *IMAGENET)
        images = torch.nn.functional.pad(images, (0, -self.side % 32) * 2)  # as torchvision's transform does
        with self._compute.autocast():  # boxes need more digits than bf16 has, so only the backbone
            pyramid = {level: features.float() for level, features in model.backbone(images).items()}
        proposals, _ = model.rpn(ImageList(images, sizes), pyramid)
        # A blank picture can have no proposal at all.
        whole = images.new_tensor([[0, 0, self.side, self.side]])
        proposals = [boxes if len(boxes) else whole for boxes in proposals]
        head = model.roi_heads.box_head
        pooled = model.roi_heads.box_roi_pool(pyramid, proposals, sizes).flatten(1)
        features = head.fc7(head.fc6(pooled).relu()).split([len(boxes) for boxes in proposals])
        parts = zip(*map(self._best_regions, features, proposals, strict=True), strict=True)
        return tuple(map(torch.stack, parts))

    def _best_regions(self, features: Tensor, proposals: Tensor) -> tuple[Tensor, ...]:
        heads = self._model.roi_heads
        logits, shifts = heads.box_predictor(features.relu())
        confidence, classes = logits.softmax(-1)[:, 1:].max(-1)  # the first class is the background
        boxes_by_class = heads.box_coder.decode(shifts, [proposals])
        boxes = boxes_by_class[range(len(classes)), classes + 1].clamp(0, self.side)
        chosen = choose_boxes(boxes, confidence)
        return features[chosen], boxes[chosen] / self.side, classes[chosen]


def choose_boxes(boxes: Tensor, confidence: Tensor) -> Tensor:
    """Always 36: those that overlap no better one, then the best of the rest, and then repeats."""
    from torchvision.ops import nms

    rank = confidence.clone()
    rank[nms(boxes, confidence, _OVERLAP)] += 2
    rank[(boxes[:, 2:] <= boxes[:, :2]).any(dim=1)] = -1  # wholly outside the picture
    order = rank.argsort(descending=True, stable=True)
    return order[torch.arange(REGIONS) % len(order)]


def _download() -> Path:
    file = Path(torch.hub.get_dir()) / "checkpoints" / URL.rpartition("/")[2]  # where torchvision keeps it
    if not file.is_file():
        fetch(URL, file, None, "Download it elsewhere, and use --set features.backbone=FOLDER.")
    return file


def _in_folder(path: Path) -> Path:
    patterns = ("*.safetensors", "maskrcnn*.pth", "*.pth")
    files = (
        [path] if path.is_file() else [file for pattern in patterns for file in sorted(path.glob(pattern))]
    )
    if not files:
        raise RadpairError(
            f"{path} holds no weights for Mask R-CNN.\n"
            f"Point features.backbone at a folder with {URL}, or use --set features.extractor=grid."
        )
    return files[0]
