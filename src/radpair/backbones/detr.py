"""Regions as DETR's most confident boxes, pooled from its backbone's feature map."""

import json
import threading

import torch
from torch import Tensor

from radpair.backbones.base import IMAGENET, REGIONS, RegionBackbone, hash_model, normalised
from radpair.backbones.layers import fold_frozen_norms
from radpair.backbones.libraries import load_whole, quiet_transformers
from radpair.core.device import Compute
from radpair.core.hub import find_weights

_SIDE = 320
_NORM_EPSILON = 1e-5  # fixed in transformers' DetrFrozenBatchNorm2d


class Detr(RegionBackbone):
    extractor = "detr"
    default = "facebook/detr-resnet-50"
    kind = "a DETR detector in transformers' format"

    def __init__(self, name: str, side: int | None, compute: Compute) -> None:
        self.files = find_weights(name, self.setting)
        self.identity = hash_model(self.files)
        self.side, self._compute = side or _SIDE, compute
        with self.loading():  # transformers leaves its default of two out of the file
            self.classes = len(json.loads(self.files.config.read_bytes()).get("id2label", range(2)))
        self._seen = threading.local()

    def load(self) -> None:
        from transformers import DetrConfig, DetrForObjectDetection

        with self.loading(), quiet_transformers():
            config = DetrConfig.from_pretrained(self.files.file.parent)
            model = load_whole(self.files.file, config, DetrForObjectDetection)
            if model.config.num_queries < REGIONS:
                raise ValueError(f"it has fewer than {REGIONS} queries")
        fold_frozen_norms(model.model.backbone, _NORM_EPSILON)
        model.model.backbone.register_forward_hook(self._keep_stage)
        self._model = model.to(self._compute.device, memory_format=torch.channels_last)

    def _keep_stage(self, _module: object, _inputs: object, stages: list[tuple[Tensor, Tensor]]) -> None:
        self._seen.features, _ = stages[-2]  # the ResNet's third stage: a position per 16 pixels

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        from torchvision.ops import box_convert, roi_align

        with self._compute.autocast():
            queries = self._model.model(normalised(pixels, self._compute.device, *IMAGENET)).last_hidden_state
        # The last class is "no object".
        confidence, classes = (
            self._model.class_labels_classifier(queries.float()).softmax(-1)[..., :-1].max(-1)
        )
        chosen = confidence.topk(REGIONS).indices
        best = queries.float().take_along_dim(chosen[..., None], dim=1)
        boxes = box_convert(self._model.bbox_predictor(best).sigmoid(), "cxcywh", "xyxy").clamp(0, 1)
        features = self._seen.features.float().contiguous()
        pooled = roi_align(features, list(boxes), 1, spatial_scale=features.shape[-1], aligned=True)
        return pooled.reshape(len(pixels), REGIONS, -1), boxes, classes.gather(1, chosen)
