"""Write a release's output directories and results as the archive that test_release.py opens.

Run it with the release's code, never with later code:

    git worktree add ../release 291a656
    PYTHONPATH=../release/src:../release/tests python tests/compatibility/make_artifacts.py \\
        tests/compatibility/release-291a656.tar.xz

The data is synthetic and the models are random. The commands set only the models, pretrain.steps
and the compute settings, so every other value is a default of the release.
"""

import json
import os
import shutil
import sys
import tarfile
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from support import VOCABULARY, signal_at_step
from tokenizers import ByteLevelBPETokenizer
from transformers import BertConfig, BertForPreTraining, GPT2Config, GPT2LMHeadModel

import radpair
from radpair.datasets.synthetic.contest import generate_contest
from radpair.datasets.synthetic.generate import generate

# The precision is part of a run's identity, and its default depends on the CPU.
COMPUTE = {"device": "cpu", "precision": "fp32", "threads": 1}
STUDY = {
    "data": "pairs",
    "settings": COMPUTE
    | {
        "workers": 1,
        "pretrain.steps": 40,
        "model.start": "models/bert",
        "features.backbone": "models/resnet",
    },
}
BACKBONE = "models/resnet@64"
# By output directory: the function of radpair and its arguments.
COMMANDS = {
    "finished": (
        "study",
        STUDY | {"plugins": ["plugin.py"], "settings": STUDY["settings"] | {"evaluations": ["image-only"]}},
    ),
    "stopped_in_first_run": ("study", STUDY),
    "stopped_in_last_pretraining": ("study", STUDY),
    "concepts": ("concepts", {"data": "imageclef", "settings": COMPUTE | {"backbones": BACKBONE}}),
    "captions": (
        "captions",
        {
            "data": "imageclef",
            "metrics": "rouge1",
            "settings": COMPUTE
            | {"backbones": BACKBONE, "paper.backbone": BACKBONE, "generator.start": "models/gpt2"},
        },
    ),
}
# By output directory: which of the pretrainings is interrupted, counted from 1.
INTERRUPTED_PRETRAININGS = {"stopped_in_first_run": 1, "stopped_in_last_pretraining": 8}
CHECKPOINT_STEP = 20  # more steps than a fine-tuning has, so that only pretrainings reach it


def write_data():
    generate(Path("pairs"), 120, seed=0)
    generate(Path("new_pairs"), 8, seed=1)
    generate_contest(Path("imageclef"), 100, seed=0)
    for path in Path().rglob("*.png"):
        Image.open(path).resize((40, 40)).save(path)


def write_models():
    torch.manual_seed(0)
    bert_config = BertConfig(
        vocab_size=len(VOCABULARY),
        max_position_embeddings=128,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    BertForPreTraining(bert_config).save_pretrained("models/bert")
    Path("models/bert/vocab.txt").write_text("\n".join(VOCABULARY))

    arguments = {"channels": [4, 4, 2, 4], "stem_width": 4, "num_classes": 0}
    resnet = timm.create_model("test_resnet", zero_init_last=False, **arguments)
    Path("models/resnet").mkdir()
    save_file(resnet.state_dict(), "models/resnet/model.safetensors")
    resnet_config = {
        "architecture": "test_resnet",
        "model_args": arguments,
        "pretrained_cfg": {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3], "num_classes": 0},
    }
    Path("models/resnet/config.json").write_text(json.dumps(resnet_config))

    tokenizer = ByteLevelBPETokenizer()
    sentence = " Chest radiograph with cardiomegaly and pacemaker and rib fracture no finding."
    tokenizer.train_from_iterator([sentence] * 2, show_progress=False)
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "n_embd": 8, "n_head": 2, "n_layer": 1}
    gpt2_config = GPT2Config(**sizes, n_positions=96, bos_token_id=0, eos_token_id=0, initializer_range=0.1)
    GPT2LMHeadModel(gpt2_config).save_pretrained("models/gpt2")
    tokenizer.save("models/gpt2/tokenizer.json")


def run_command(name):
    function, arguments = COMMANDS[name]
    getattr(radpair, function)(out=name, **arguments)


def run_until_checkpoint(name, pretraining_number):
    countdown = iter(range(pretraining_number - 1, -1, -1))
    with signal_at_step(CHECKPOINT_STEP, of=lambda _: next(countdown) == 0), suppress(SystemExit):
        run_command(name)


def record_results():
    """What the commands that read an output directory give."""
    Path("expected").mkdir()
    for name, variant in {"both": "default", "image": "finetune.input=image"}.items():
        output = f"expected/predict_{name}.csv"
        radpair.predict("finished", "new_pairs", output, scenario="swap", variant=variant, settings=COMPUTE)
    radpair.export("finished", "expected/export_pretrained", scenario="swap")
    radpair.export("finished", "expected/export_fine_tuned", scenario="swap", fine_tuned=True)
    for name in ("concepts", "captions"):
        radpair.predict(name, "new_pairs/images", f"expected/predict_{name}.csv", settings=COMPUTE)
    for name in COMMANDS:
        states = radpair.status(name).runs[["run", "state", "checkpoint"]]
        states.to_csv(f"expected/status_{name}.csv", index=False)


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def write_archive(archive_path):
    with TemporaryDirectory() as directory, TemporaryDirectory() as cache, chdir(directory):
        os.environ["RADPAIR_CACHE"] = cache
        write_data()
        write_models()
        shutil.copyfile(Path(radpair.__file__).parents[2] / "examples/swapped_words.py", "plugin.py")
        Path("commands.json").write_text(json.dumps(COMMANDS, indent=2))
        # The figures would be larger than everything else together.
        with patch("radpair.reporting.study.contents.figures_of", lambda _: []):
            for name in reversed(COMMANDS):
                if name in INTERRUPTED_PRETRAININGS:
                    run_until_checkpoint(name, INTERRUPTED_PRETRAININGS[name])
                else:
                    run_command(name)
        record_results()
        with tarfile.open(archive_path, "w:xz", preset=9) as archive:
            archive.add(".", filter=remove_owner)


if __name__ == "__main__":
    write_archive(Path(sys.argv[1]).absolute())
