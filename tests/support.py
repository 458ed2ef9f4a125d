"""Small things that several tests build."""

import signal
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from PIL import Image
from pydicom import Dataset, uid

from radpair.components.catalogue import Catalogue
from radpair.core.hashing import hash_file
from radpair.datasets.pairs import Pairs
from radpair.models.batch import Batch
from radpair.models.sizes import Sizes
from radpair.studies.pretext.variants import load_design
from radpair.training.loop import Trainer

WORDS = "there is no mild some new effusion scarring fracture pacemaker rib left the lungs are a . mask [ ]"
VOCABULARY = ["[PAD]", "[unused]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
CLS, SEP, MASK = 3, 4, 5
SIZES = Sizes(
    vocabulary=len(VOCABULARY),
    mask_token=MASK,
    positions=64,
    token_types=2,
    hidden=32,
    intermediate=48,
    layers=3,
    heads=4,
    norm_eps=1e-12,
    region=10,
    region_width=16,
    region_classes=4,
)


def tiny_config(kind, **changes):
    return kind(
        vocab_size=SIZES.vocabulary,
        max_position_embeddings=SIZES.positions,
        hidden_size=SIZES.hidden,
        intermediate_size=SIZES.intermediate,
        num_hidden_layers=SIZES.layers,
        num_attention_heads=SIZES.heads,
        **changes,
    )


def random_batch(lengths, regions=5, seed=0, sizes=SIZES):
    generator = torch.Generator().manual_seed(seed)
    tokens = torch.zeros(len(lengths), max(lengths), dtype=torch.long)
    for row, length in enumerate(lengths):
        tokens[row, :length] = torch.randint(MASK + 1, sizes.vocabulary, (length,), generator=generator)
        tokens[row, 0], tokens[row, length - 1] = CLS, SEP
    return Batch(
        tokens=tokens,
        lengths=torch.tensor(lengths),
        regions=torch.rand(len(lengths), regions, sizes.region, generator=generator).half(),
        boxes=torch.rand(len(lengths), regions, 4, generator=generator),
        patients=torch.arange(len(lengths)),
        labels=torch.randint(2, (len(lengths), 3), generator=generator).float(),
        continues=(torch.rand(tokens.shape, generator=generator) < 0.3)
        & (tokens > MASK)
        & (torch.arange(max(lengths)) > 1),
        region_classes=torch.randint(4, (len(lengths), regions), generator=generator),
    )


def load_settings(recipe, changes):
    return load_design(recipe, changes, Catalogue(), {}).settings


def stamps(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("runs/*/*/run.json")}


def trained_files(folder):
    files = folder.glob("runs/train/*/*")
    return {path.relative_to(folder): hash_file(path) for path in files if path.name != "run.json"}


@contextmanager
def signal_at_step(step, number=signal.SIGTERM, of=lambda trainer: True):
    """In the middle of that step of a training in this process, counted from 1."""
    update = Trainer._update

    def disturbed(trainer, done, batch):
        if done + 1 == step and of(trainer):
            signal.raise_signal(number)
        update(trainer, done, batch)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with patch.object(Trainer, "_update", disturbed):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def make_pairs(patients, labels, split="", pictures=None):
    ids = [f"pair{n}" for n in range(len(patients))]
    table = pd.DataFrame(
        {"id": ids, "patient": list(map(str, patients)), "split": split, "picture": pictures or ids}
    )
    return Pairs(
        Path("t.csv"), table.assign(row=table.index + 2), pd.DataFrame(np.asarray(labels, dtype="int8"))
    )


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def edit(path, change):
    change(read(path)).to_csv(path, index=False)


def edited_copy(data, folder, edit):
    """A table in `folder`, changed by `edit`, that points at the images of `data`."""
    table = pd.read_csv(data / "pairs.csv", dtype={"id": str, "patient": str})
    table["image"] = [str(data / image) for image in table["image"]]
    folder.mkdir(exist_ok=True)
    edit(table).to_csv(folder / "pairs.csv", index=False)
    return folder


def dicom(pixels, photometric="MONOCHROME2", bits=None, **elements):
    data = Dataset()
    data.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    data.SOPClassUID = uid.SecondaryCaptureImageStorage
    data.update(elements)
    return data


def blotches(seed, side=64):
    """A picture that is like no other seed's."""
    coarse = np.random.default_rng(seed).integers(256, size=(24, 24), dtype=np.uint8)
    return Image.fromarray(coarse).resize((side, side))
