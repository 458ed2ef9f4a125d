import json

import numpy as np
import pytest
import torch
from metrics.captions.caption_models import (
    PREDICTED,
    TRUE,
    write_clip_tokenizer,
    write_open_clip,
    write_pictures,
)
from PIL import Image
from transformers import CLIPConfig, CLIPImageProcessorPil, CLIPModel, CLIPTokenizer

# From the model and the image transform of open_clip_torch.
COSINES = {
    "predicted": [0.79502, 0.674639, 0.624495, 0.651176, 0.776321, 0.678496],
    "true": [0.74081, 0.635154, 0.624495, 0.691836, 0.426955, 0.667848],
}


@pytest.fixture
def pictures(tmp_path):
    return write_pictures(tmp_path / "pictures", len(TRUE))


def settings(folder):
    return {"metrics": "clipscore", "clipscore.model": str(folder)}


def test_open_clips_format_gives_its_values(measured, tmp_path, pictures):
    systems = {"predicted": PREDICTED, "true": TRUE}
    result = measured(systems, TRUE, settings(write_open_clip(tmp_path / "clip")), pictures)
    for name, cosines in COSINES.items():
        assert result.by_image["clipscore"][name] == pytest.approx(2.5 * np.array(cosines), abs=1e-5)


def test_transformers_format_gives_its_values_or_0(measured, tmp_path, pictures):
    size = write_clip_tokenizer(folder := tmp_path / "clip")
    tower = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tower | {"vocab_size": size, "bos_token_id": size - 2, "eos_token_id": size - 1}
    torch.manual_seed(0)
    vision = tower | {"image_size": 32, "patch_size": 16}
    model = CLIPModel(CLIPConfig(text_config=text, vision_config=vision, projection_dim=4)).eval()
    processor = CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    prompts = [f"A photo depicts {caption}" for caption in TRUE]
    inputs = CLIPTokenizer.from_pretrained(folder)(prompts, padding=True, truncation=True, max_length=77)
    inputs = inputs.convert_to_tensors("pt") | processor(list(map(Image.open, pictures)), return_tensors="pt")
    for _ in range(2):  # each cosine is negative once
        model.text_projection.weight.data.neg_()
        model.save_pretrained(folder)
        cosines = (model(**inputs).logits_per_text.diagonal() / model.logit_scale.exp()).detach().numpy()
        scores = measured({"a": TRUE}, TRUE, settings(folder), pictures).by_image["clipscore"]["a"]
        assert scores == pytest.approx(2.5 * cosines.clip(min=0), abs=1e-5)


def test_no_image_gives_no_score_and_no_caption_gives_0(measured, tmp_path, pictures):
    images = ["", str(tmp_path / "absent.png"), pictures[0]]
    result = measured({"a": ["a", "b", ""]}, TRUE[:3], settings(write_open_clip(tmp_path / "clip")), images)
    np.testing.assert_array_equal(result.by_image["clipscore"]["a"], [np.nan, np.nan, 0])


def test_another_architecture_is_refused(measured, tmp_path, pictures, tiny_bert):
    file = write_open_clip(tmp_path / "clip") / "open_clip_config.json"
    config = json.loads(file.read_text())
    config["model_cfg"]["vision_cfg"]["pool_type"] = "avg"
    file.write_text(json.dumps(config))
    for folder, cause in {file.parent: "pool_type", tiny_bert: "not CLIP"}.items():
        assert cause in measured({"a": TRUE}, TRUE, settings(folder), pictures).missing["clipscore"]
