"""The paper recipe with its default models, each replaced by a stand-in in the legacy format."""

import shutil

import pandas as pd
from legacy_checkpoints import save_legacy, save_legacy_mask_rcnn
from support import tiny_config
from transformers import VisualBertConfig, VisualBertForPreTraining

import radpair
from radpair.backbones import mask_rcnn
from radpair.core.hashing import hash_file
from radpair.datasets.synthetic.generate import generate


def test_paper_recipe_runs_on_legacy_checkpoints(
    mock_hub, server, stock_rcnn, tiny_bert, tmp_path, monkeypatch, no_figures
):
    repository = mock_hub.directory / "uclanlp/visualbert-vqa-coco-pre"
    visual_bert = VisualBertForPreTraining(tiny_config(VisualBertConfig, visual_embedding_dim=24))
    visual_bert.config.save_pretrained(repository)
    save_legacy(visual_bert.state_dict(), repository / "pytorch_model.bin")
    shutil.copytree(tiny_bert, mock_hub.directory / "google-bert/bert-base-uncased")
    save_legacy_mask_rcnn(stock_rcnn, detector_path := server.folder / "maskrcnn.pth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(mask_rcnn, "URL", f"{server.url}/{detector_path.name}")
    monkeypatch.setattr(mask_rcnn, "SHA256_START", hash_file(detector_path)[:8])

    settings = {
        "scenarios": ["mlm+mfr+itm"],
        "controls": [],
        "evaluations": [],
        "seeds": 1,
        "threads": 1,
        "features.pixels": 96,
        "model.max_tokens": 40,
        "split": {"pretrain": 0.4, "finetune": 0.3, "test": 0.3},
        "pretrain.steps": 2,
        "finetune.epochs": 1,
    }
    data = generate(tmp_path / "data", 30, seed=0)
    result = radpair.study(data, tmp_path / "out", recipe="paper", settings=settings)
    assert result.status.count("done") == 2
    assert set(pd.read_csv(tmp_path / "out/results.csv")["scenario"]) == {"mlm+mfr+itm"}
