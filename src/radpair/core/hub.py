"""Finds a pretrained model's files, in a folder or on the Hugging Face Hub."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download, is_offline_mode, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from radpair.core.errors import RadpairError, first_line
from radpair.core.progress import note

CONFIG = "config.json"
SAFETENSORS = "model.safetensors"
PICKLE = "pytorch_model.bin"  # all that some older models on the Hub offer, such as VisualBERT and PubMedCLIP


@dataclass(frozen=True)
class ModelFiles:
    name: str
    file: Path  # the wanted file; the others lie beside it
    revision: str | None  # the Hub's commit; a user's folder has none

    @property
    def config(self) -> Path:
        path = self.file.with_name(CONFIG)
        if not path.is_file():
            raise RadpairError(f'The model "{self.name}" has no {CONFIG}.\nPut it beside {self.file}.')
        return path


def find_model(name: str, setting: str, wanted: Sequence[str], beside: Sequence[str]) -> ModelFiles:
    """Find the first of the `wanted` files that the model has, and fetch those `beside` it too.

    A copy in the Hub's cache is used without asking the network, so a model cannot change under a study.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        for file in wanted:
            if (folder / file).is_file():
                return ModelFiles(name, folder / file, revision=None)
        raise RadpairError(
            f"{folder} has no {' or '.join(wanted)}.\nPoint {setting} at a folder that has one."
        )

    for file in wanted:
        with suppress(OSError, ValueError):
            found = _snapshot(name, file, beside, cached_only=True)
            # Another program may have fetched the weights alone.
            if found and (CONFIG not in beside or found.file.with_name(CONFIG).is_file()):
                return found
    cause = "HF_HUB_OFFLINE is set"
    if not is_offline_mode():
        _announce(name, setting)
        try:
            for file in wanted:
                if found := _snapshot(name, file, beside, cached_only=False):
                    return found
            cause = f"it has no {wanted[0]}"
        except GatedRepoError as error:
            raise RadpairError(
                f'The model "{name}" ({setting}) is gated, and you are not authorized to download it.\n'
                f"Accept its terms at https://huggingface.co/{name}, then run `hf auth login`."
            ) from error
        except RepositoryNotFoundError:
            cause = "it does not exist, or it is private and needs `hf auth login`"
        except Exception as error:  # the Hub's client raises its HTTP library's errors as well as its own
            cause = first_line(error)
    raise RadpairError(
        f'The model "{name}" is not a folder (there is no {folder.absolute()}), and did not download from '
        f"huggingface.co: {cause}.\n"
        f"Check the name and the connection, or download it elsewhere and use --set {setting}=FOLDER. "
        "docs/offline.md lists the models that each job needs."
    )


def find_weights(name: str, setting: str) -> ModelFiles:
    """Find the config and the weights, preferring the Hub's safetensors even to a cached pickle.

    The file's hash identifies the model, so it must not depend on what another program has cached.
    """
    files = find_model(name, setting, [SAFETENSORS, PICKLE], beside=[CONFIG])
    if files.file.name == PICKLE and files.revision and try_to_load_from_cache(name, SAFETENSORS) is None:
        with suppress(Exception), _hide_progress_bars():  # offline, or a 404, which the cache records
            hf_hub_download(name, SAFETENSORS)
        return find_model(name, setting, [SAFETENSORS, PICKLE], beside=[CONFIG])
    return files


@cache  # once, though a tokenizer and the weights may be fetched apart
def _announce(name: str, setting: str) -> None:
    note(f"Downloading {name} ({setting})")


def _hide_progress_bars() -> AbstractContextManager[object]:
    """Hide them unless stderr is a terminal."""
    return nullcontext() if sys.stderr.isatty() else disable_progress_bars()


def _snapshot(name: str, file: str, beside: Sequence[str], cached_only: bool) -> ModelFiles | None:
    with _hide_progress_bars():
        folder = Path(snapshot_download(name, allow_patterns=[file, *beside], local_files_only=cached_only))
    return ModelFiles(name, folder / file, revision=folder.name) if (folder / file).is_file() else None
