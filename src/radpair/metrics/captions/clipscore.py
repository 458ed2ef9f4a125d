"""CLIPScore: how well a caption fits its image, whatever the true caption says."""

import html
import json
from collections.abc import Sequence
from itertools import batched, chain
from pathlib import Path

import ftfy
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.transforms.functional import InterpolationMode, center_crop, resize
from transformers import AutoConfig, CLIPTokenizer

from radpair.backbones.base import normalised
from radpair.backbones.libraries import load_whole
from radpair.backbones.model_card import ModelCard
from radpair.core.device import Compute
from radpair.core.errors import RadpairError, counted
from radpair.core.hub import CONFIG, PICKLE, SAFETENSORS, find_model
from radpair.core.progress import note, progress
from radpair.images.decode import read_picture
from radpair.images.limits import MAX_PIXELS, UnreadableImage
from radpair.metrics.captions import open_clip
from radpair.metrics.captions.batching import run_unpadded
from radpair.metrics.captions.model_names import source_of
from radpair.metrics.captions.settings import ClipScoreSettings
from radpair.metrics.captions.tokenizer import load_tokenizer

PROMPT = "A photo depicts "  # part of the metric, as its authors define it

_SETTING = "clipscore.model"
_SCALE = 2.5
_BATCH_IMAGES = 16
_MOST_NAMED = 20
_LONGEST = 50  # times the short side; the rest of a sliver would cost memory, only to be cropped


class ClipScore:
    def __init__(self, settings: ClipScoreSettings, compute: Compute) -> None:
        name, self.compute = source_of(settings.model), compute
        files = find_model(name, _SETTING, [open_clip.WEIGHTS, SAFETENSORS, PICKLE], beside=[CONFIG])
        if files.file.name == open_clip.WEIGHTS:
            stored = json.loads(find_model(name, _SETTING, [open_clip.CONFIG], beside=[]).file.read_bytes())
            self.model = open_clip.load_open_clip(files.file, stored["model_cfg"])
            self.mean, self.std = (tuple(stored["preprocess_cfg"][key]) for key in ("mean", "std"))
        else:
            config = AutoConfig.from_pretrained(files.config.parent, trust_remote_code=False)
            if config.model_type != "clip":
                raise ValueError(f"it is a {config.model_type} model, not CLIP with both towers")
            self.model = load_whole(files.file, config)
            card = ModelCard.find(name, _SETTING)
            self.mean, self.std = card.mean, card.std
        self.model.to(compute.device)
        self.tokenizer = load_tokenizer(CLIPTokenizer, name, _SETTING)

    def __call__(self, systems: Sequence[Sequence[str]], images: Sequence[str]) -> NDArray[np.float64]:
        """Systems x images, with NaN for an image that is absent or unreadable."""
        pictures = self._pictures(sorted(set(images) - {""}))
        texts = self._texts(sorted(set(chain.from_iterable(systems))))
        scores = np.full((len(systems), len(images)), np.nan)
        for system, predicted in enumerate(systems):
            for image, (path, caption) in enumerate(zip(images, predicted, strict=True)):
                if path in pictures:
                    scores[system, image] = float(pictures[path] @ texts[caption]) if caption else 0
        return _SCALE * scores.clip(min=0)

    def _pictures(self, paths: list[str]) -> dict[str, Tensor]:
        batches = list(batched(paths, _BATCH_IMAGES, strict=False))
        vectors: dict[str, Tensor] = {}
        problems: list[str] = []
        with progress("CLIPScore, images", len(paths)) as advance:
            for read, unread in self.compute.infer(self._embed_images, batches):
                vectors |= read
                problems += unread
                advance(len(read) + len(unread))
        if problems:
            lines = "".join(f"\n  {line}" for line in problems[:_MOST_NAMED])
            note(f"CLIPScore leaves out {counted(len(problems), 'unreadable image')}:{lines}")
        if not vectors:
            raise RadpairError("None of the images can be read.\nGive JPEG, PNG, TIFF or DICOM files.")
        return vectors

    def _embed_images(self, paths: Sequence[str]) -> tuple[dict[str, Tensor], list[str]]:
        pixels, problems = {}, []
        for path in paths:
            try:
                pixels[path] = _square(Path(path), self.model.config.vision_config.image_size)
            except UnreadableImage as error:
                problems.append(f"{Path(path).name}: {error}")
        if not pixels:
            return {}, problems
        batch = torch.from_numpy(np.stack(list(pixels.values())))
        states = self.model.vision_model(normalised(batch, self.compute.device, self.mean, self.std))
        vectors = normalize(self.model.visual_projection(states.pooler_output)).cpu()
        return dict(zip(pixels, vectors, strict=True)), problems

    def _texts(self, captions: list[str]) -> dict[str, Tensor]:
        longest = self.model.config.text_config.max_position_embeddings
        repaired = [html.unescape(ftfy.fix_text(PROMPT + text)) for text in captions]  # as CLIP's own code
        encoded = self.tokenizer(repaired, truncation=True, max_length=longest)
        texts = list(map(tuple, encoded["input_ids"]))
        vectors = {}
        with progress("CLIPScore, captions", sum(map(len, set(texts)))) as advance:
            for text, vector in run_unpadded(self._embed_text, texts, self.compute):
                vectors[text] = vector
                advance(len(text))
        return {caption: vectors[text] for caption, text in zip(captions, texts, strict=True)}

    def _embed_text(self, tokens: Tensor) -> Tensor:
        last = self.model.text_model(input_ids=tokens).last_hidden_state[:, -1]
        return normalize(self.model.text_projection(last))


def _square(path: Path, side: int) -> NDArray[np.uint8]:
    """Exactly as CLIP prepares it. Decoding at a smaller scale, or a crop one pixel aside, as for the
    backbones, moves an image's score by about 0.01."""
    picture = read_picture(path, at_least=MAX_PIXELS)
    picture = center_crop(picture, [min(n, _LONGEST * min(picture.size)) for n in picture.size[::-1]])
    return np.asarray(center_crop(resize(picture, side, InterpolationMode.BICUBIC), side).convert("RGB"))
