"""Tiny models of the kinds that the caption metrics load. Their weights do not depend on torch's version."""

import json
import zlib

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

TRUE = [
    "CT of the chest, 2 cm mass.",
    "MRI: the left knee",
    "the liver",
    "the liver",
    " Ödem 肺\nthe end ",
    "the " * 90,
]
PREDICTED = [
    "the chest CT",
    "mass the of left knee and the",
    "the liver",
    "a cyst",
    "the chest CT",
    "mass " * 40,
]


def seeded(shapes):
    def drawn(name, shape):
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.3, shape)
        return torch.tensor(values, dtype=torch.float32) + ("Norm.weight" in name)

    return {name: drawn(name, tuple(shape)) for name, shape in shapes.items()}


def write_byte_pairs(folder, specials, merges, suffixes=("",), last=()):
    letters = [letter + suffix for suffix in suffixes for letter in sorted(ByteLevel.alphabet())]
    tokens = [*specials, *letters, *(merge.replace(" ", "") for merge in merges), *last]
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "\n".join(merges) + "\n", encoding="utf-8")
    return len(tokens)


def write_deberta(folder):
    """Laid out as microsoft/deberta-xlarge-mnli is: with a classifier, and no tokenizer.json."""
    from transformers import DebertaConfig, DebertaForSequenceClassification

    folder.mkdir(exist_ok=True)
    size = write_byte_pairs(folder, ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"], ["t h", "th e", "Ġ the"])
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "gpt2"}')
    config = DebertaConfig(
        vocab_size=size,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=3,
        num_attention_heads=2,
        relative_attention=True,
        position_biased_input=False,
        pos_att_type=["c2p", "p2c"],
        type_vocab_size=0,
    )
    config.save_pretrained(folder)
    shapes = {name: p.shape for name, p in DebertaForSequenceClassification(config).named_parameters()}
    save_file(seeded(shapes), folder / "model.safetensors", {"format": "pt"})
    return folder


def write_bleurt(folder, narrow):
    """In bleurt-pytorch's format. Each character is a token, and a pair is cut to 64 of them."""
    from sentencepiece import SentencePieceTrainer

    folder.mkdir(exist_ok=True)
    letters = " abcdefghijklmnopqrstuvwxyz"
    SentencePieceTrainer.train(
        sentence_iterator=iter(letter * (n + 40) for n, letter in enumerate(letters[1:])),
        model_prefix=folder / "spm",
        model_type="char",
        vocab_size=33,
        control_symbols=["[PAD]", "[CLS]", "[SEP]"],
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
    )
    config = {"model_type": "bleurt", "vocab_size": 33, "embedding_size": narrow, "hidden_size": 16}
    config |= {
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "hidden_act": "gelu",
    }
    config |= {"max_position_embeddings": 64, "type_vocab_size": 2, "layer_norm_eps": 1e-12}
    (folder / "config.json").write_text(json.dumps(config))
    width = narrow or 16
    biased = {"embeddings.LayerNorm": [width], "pooler.dense": [16, 16]}
    biased |= {"encoder.embedding_projection": [16, narrow]} if narrow else {}
    layer = {
        f"attention.{part}": [16, 16] for part in ("self.query", "self.key", "self.value", "output.dense")
    }
    layer |= {"attention.output.LayerNorm": [16], "output.LayerNorm": [16]}
    layer |= {"intermediate.dense": [24, 16], "output.dense": [16, 24]}
    biased |= {f"encoder.layer.{n}.{name}": shape for n in range(2) for name, shape in layer.items()}
    shapes = {"classifier.weight": [1, 16], "classifier.bias": [1]}
    for name, rows in {"word": 33, "position": 64, "token_type": 2}.items():
        shapes[f"bleurt.embeddings.{name}_embeddings.weight"] = [rows, width]
    for name, shape in biased.items():
        shapes |= {f"bleurt.{name}.weight": shape, f"bleurt.{name}.bias": shape[:1]}
    weights = seeded(shapes) | {"bleurt.embeddings.position_ids": torch.arange(64)[None]}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def write_clip_tokenizer(folder):
    folder.mkdir(exist_ok=True)
    ends = ["<|startoftext|>", "<|endoftext|>"]
    return write_byte_pairs(folder, [], ["t h", "th e</w>"], suffixes=("", "</w>"), last=ends)


def write_open_clip(folder):
    size = write_clip_tokenizer(folder)
    tower = {"width": 16, "layers": 1}
    model = {
        "embed_dim": 8,
        "quick_gelu": True,
        "vision_cfg": tower | {"image_size": 32, "patch_size": 16, "head_width": 8},
        "text_cfg": tower | {"context_length": 40, "vocab_size": size, "heads": 2},
    }
    config = {"model_cfg": model, "preprocess_cfg": {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3]}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    shapes = {"token_embedding.weight": [size, 16], "positional_embedding": [40, 16], "logit_scale": []}
    shapes |= {"visual.conv1.weight": [16, 3, 16, 16], "visual.class_embedding": [16]}
    shapes |= {"visual.positional_embedding": [5, 16], "visual.proj": [16, 8], "text_projection": [16, 8]}
    block = {"ln_1.": [16], "ln_2.": [16], "attn.in_proj_": [48, 16], "attn.out_proj.": [16, 16]}
    block |= {"mlp.c_fc.": [64, 16], "mlp.c_proj.": [16, 64]}
    biased = {f"{t}transformer.resblocks.0.{name}": s for t in ("", "visual.") for name, s in block.items()}
    for name, shape in (
        biased | {"ln_final.": [16], "visual.ln_pre.": [16], "visual.ln_post.": [16]}
    ).items():
        shapes |= {f"{name}weight": shape, f"{name}bias": shape[:1]}
    save_file(seeded(shapes), folder / "open_clip_model.safetensors")
    return folder


def write_pictures(folder, count):
    folder.mkdir(exist_ok=True)
    for n in range(count):
        pixels = np.random.RandomState(n).randint(256, size=(2, 3, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((96, 64), Image.Resampling.NEAREST).save(folder / f"image{n}.png")
    return [str(folder / f"image{n}.png") for n in range(count)]
