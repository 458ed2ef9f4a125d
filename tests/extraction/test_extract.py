import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import normalize, to_tensor

from radpair import RadpairError
from radpair.backbones.grid import Grid
from radpair.core.device import Compute, ComputeSettings
from radpair.datasets.reading import read_pairs
from radpair.extraction import store as store_module
from radpair.extraction.extract import Extractor
from radpair.extraction.store import FeatureStore

pytestmark = pytest.mark.usefixtures("empty_cache")


class Counting(Extractor):
    def __init__(self, backbone, stop_after=None, pixels=96, precision="auto", threads=1):
        compute = Compute.choose(ComputeSettings(precision=precision, threads=threads))
        super().__init__(Grid(str(backbone), pixels, compute), compute)
        self.images, self.stop_after = 0, stop_after

    def extract(self, paths):
        for result in super().extract(paths):
            if self.images == self.stop_after:
                raise KeyboardInterrupt
            self.images += 1
            yield result


def features_of(data, extractor, first=None):
    pairs = read_pairs(data, {})
    pairs = extractor.with_features(pairs.select(np.arange(len(pairs)) < (first or len(pairs))))
    return extractor.store.read(pairs.table["digest"].tolist())


@pytest.mark.parametrize(("precision", "cosine"), [("fp32", 0.99999), ("bf16", 0.99)])
def test_the_grid_is_resnet50s_third_stage(chests, precision, cosine):
    regions, boxes = features_of(chests, Counting("resnet50", pixels=192, precision=precision), first=1)
    assert (regions.shape, regions.dtype) == ((1, 36, 1024), torch.float16)

    resnet = timm.create_model("resnet50.a1_in1k", pretrained=True, features_only=True).eval()
    picture = to_tensor(Image.open(min(chests.glob("images/*"))).convert("RGB"))
    stage = resnet(normalize(picture, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None])[3][0].detach()
    for region, box in zip(regions[0].float(), boxes[0], strict=True):
        left, top, right, bottom = (box * 12).round().int()
        expected = stage[:, top:bottom, left:right].mean((1, 2))
        assert torch.cosine_similarity(region, expected, dim=0) > cosine
        assert 0.95 < region.norm() / expected.norm() < 1.05
    assert boxes[0, 1].tolist() == pytest.approx([1 / 6, 0, 2 / 6, 1 / 6])


def test_an_interrupted_extraction_resumes_to_the_same_features(chests, tiny_backbone, monkeypatch, tmp_path):
    expected, _ = features_of(chests, Counting(tiny_backbone))
    monkeypatch.setenv("RADPAIR_CACHE", str(tmp_path / "second"))
    monkeypatch.setattr(store_module, "SHARD_IMAGES", 25)
    with pytest.raises(KeyboardInterrupt):
        features_of(chests, Counting(tiny_backbone, stop_after=60))
    resumed = Counting(tiny_backbone, threads=3)
    assert features_of(chests, resumed)[0].equal(expected)
    assert resumed.images == 70


def test_the_cache_follows_content_and_settings_not_names(chests, tiny_backbone, tmp_path):
    before, _ = features_of(chests, Counting(tiny_backbone))
    moved = shutil.copytree(chests, tmp_path / "moved")
    assert features_of(moved, Counting(tiny_backbone, stop_after=0))[0].equal(before)

    first = min(moved.glob("images/*"))
    Image.open(first).rotate(90).save(first)
    changed = Counting(tiny_backbone)
    after, _ = features_of(moved, changed)
    assert (changed.images, after[0].equal(before[0]), after[1:].equal(before[1:])) == (1, False, True)

    larger = Counting(tiny_backbone, pixels=128)
    features_of(moved, larger)
    assert larger.images == 120


def test_a_truncated_shard_is_extracted_again(chests, tiny_backbone):
    expected, _ = features_of(chests, Counting(tiny_backbone))
    [shard] = Path(os.environ["RADPAIR_CACHE"]).rglob("*.safetensors")
    os.truncate(shard, shard.stat().st_size // 2)
    assert features_of(chests, Counting(tiny_backbone))[0].equal(expected)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_the_store_is_memory_mapped():
    store = FeatureStore({"extractor": "test"})
    with store.adding() as add:
        add("ab" * 32, torch.ones(36, 1024), torch.zeros(36, 4))
    assert str(store.folder) in Path("/proc/self/maps").read_text()


def test_a_backbone_with_a_missing_weight_is_an_error(chests, tiny_backbone, tmp_path):
    weights = shutil.copytree(tiny_backbone, tmp_path / "backbone") / "model.safetensors"
    save_file(
        {k: v for k, v in load_file(tiny_backbone / weights.name).items() if k != "bn1.weight"}, weights
    )
    with pytest.raises(RadpairError, match=r"bn1\.weight"):
        features_of(chests, Counting(weights.parent))
