import json
import os
from pathlib import Path

import pytest
import timm
import torch
from hypothesis import settings
from local_server import LocalServer
from mock_hub import serve_hub
from safetensors.torch import save_file
from support import VOCABULARY, tiny_config
from torchvision.models.detection import maskrcnn_resnet50_fpn
from transformers import BertConfig, BertForPreTraining

from radpair.core.garbage import spare_the_collector
from radpair.datasets.synthetic.contest import generate_contest
from radpair.datasets.synthetic.generate import generate

spare_the_collector()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest file starts first, so that no core waits for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_findings.py")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RADPAIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RADPAIR_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("RADPAIR_TEST_DATA"):
        pytest.skip("RADPAIR_TEST_DATA is not set")
    return Path(os.environ["RADPAIR_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    BertForPreTraining(tiny_config(BertConfig)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    return folder


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    model = timm.create_model("test_resnet", zero_init_last=False)
    save_file(model.state_dict(), folder / "model.safetensors")
    preprocessing = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3], "num_classes": 1000}
    (folder / "config.json").write_text(
        json.dumps({"architecture": "test_resnet", "pretrained_cfg": preprocessing})
    )
    return folder


@pytest.fixture(scope="session")
def tiny(tiny_bert, tiny_backbone):
    """Settings for a study of a second or two, with no download."""
    return {
        "model.start": str(tiny_bert),
        "model.region_width": 16,
        "model.max_tokens": 40,
        "features.backbone": str(tiny_backbone),
        "features.pixels": 96,
        "workers": 1,
        "threads": 1,  # a second one would wait for the core that other tests have
        "seeds": 2,
        "pretrain.seeds": 1,
        "evaluations": [],
        "scenarios": ["mlm+mfr+itm", "general"],
        "pretrain.steps": 12,
        "pretrain.batch": 8,
        "finetune.epochs": 2,
        "controls": [],
        "statistics.resamples": 200,
    }


@pytest.fixture(scope="module")
def no_figures():
    """Drawing them takes several times as long as a tiny study."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("radpair.reporting.study.contents.figures_of", lambda _: [])
        yield


@pytest.fixture(scope="session")
def chests(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("data") / "chests", 120, seed=0)


@pytest.fixture(scope="session")
def other_chests(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("data") / "elsewhere", 30, seed=1)


@pytest.fixture(scope="session")
def contest(tmp_path_factory):
    return generate_contest(tmp_path_factory.mktemp("data") / "contest", 100, seed=0)


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = LocalServer(tmp_path_factory.mktemp("served"))
    yield server
    server.close()


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_hub(tmp_path / "hub", tmp_path / "hub-cache") as server:
        yield server


@pytest.fixture(scope="session")
def stock_rcnn():
    """torchvision's own model, with random weights and its norms fitted to noise."""
    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None, min_size=128, max_size=128)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum, norm.eps = 1.0, 1e-12
    with torch.no_grad():
        model.backbone.train()(torch.randn(4, 3, 128, 128))
    return model.eval()


@pytest.fixture(scope="session")
def rcnn_folder(stock_rcnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rcnn")
    save_file(stock_rcnn.state_dict(), folder / "model.safetensors")
    return folder
