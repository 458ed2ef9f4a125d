"""Region features on disk, found by the image's content hash and read through memory maps."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from radpair.core.claims import Claim
from radpair.core.errors import Fatal
from radpair.core.files import atomic, cache_folder, explaining_full_disk, remove_partials, write_json
from radpair.core.hashing import hash_value
from radpair.core.memo import Memo, stamp
from radpair.core.progress import note, progress
from radpair.extraction.shards import Damaged, Shard, write_shard
from radpair.extraction.share import WHOLE, Share

FORMAT_VERSION = 2
SHARD_IMAGES = 256  # the most that an interruption can cost


class FeatureStore:
    """One folder per extractor, of shards that never change once they are written."""

    def __init__(self, extractor: Mapping[str, object]) -> None:
        self.identity = {"format_version": FORMAT_VERSION, **extractor}
        self.folder = cache_folder() / "features" / hash_value(self.identity)[:16]
        self._shards: dict[Path, Shard] = {}
        self._places: dict[str, tuple[Shard, int]] = {}
        self.refresh()

    def __reduce__(self) -> tuple[type[FeatureStore], tuple[object]]:
        """Another process maps the files for itself."""
        return FeatureStore, (self.identity,)

    def __contains__(self, digest: str) -> bool:
        return digest in self._places

    @property
    def shape(self) -> tuple[int, ...]:
        """Regions per image, and features per region."""
        return next(iter(self._shards.values())).parts["regions"].shape[1:]

    @property
    def classes(self) -> int:
        """How many the extractor tells apart. Most give none."""
        return cast("int", self.identity.get("classes", 0))

    def refresh(self) -> None:
        """Open the shards that have appeared since the last look."""
        for path in sorted(set(self.folder.glob("*.safetensors")) - set(self._shards)):
            try:
                self._take_up(Shard(path))
            except Damaged:
                self._discard(path)
            except FileNotFoundError:  # another process has just discarded it
                continue

    def verify(self) -> None:
        """Before any training, read each shard that is new or has changed, and discard the damaged."""
        self.refresh()
        memo, stamps = Memo("verified", self.folder), {}
        for path in list(self._shards):
            with suppress(FileNotFoundError):
                stamps[path] = stamp(path)
        known = set() if (stored := memo.load(FORMAT_VERSION)) is None else set(stored["stamp"])
        if unknown := [path for path in self._shards if stamps.get(path) not in known]:
            with progress("Checking the stored features", len(unknown)) as advance:
                for path in unknown:
                    if not (path in stamps and self._shards[path].is_whole()):
                        self._discard(path)
                    advance(1)
            memo.save(FORMAT_VERSION, pd.DataFrame({"stamp": [stamps[path] for path in self._shards]}))

    @contextmanager
    def locked(self, share: Share = WHOLE) -> Iterator[None]:
        """Hold it while adding, so that two commands do not do the same work."""
        claim = Claim(self._workroom(share) / "claim")
        with explaining_full_disk(self.folder), claim.when_free("extracting features"):
            remove_partials(self._workroom(share))
            self.refresh()
            yield

    @contextmanager
    def adding(self, share: Share = WHOLE) -> Iterator[Callable[..., None]]:
        """Yield a function that takes an image's digest, regions, boxes and perhaps classes."""
        # One buffer for all shards: a fresh one each time fragments the heap, which then grows without end.
        buffer: dict[str, Tensor] = {}
        rows: dict[str, int] = {}

        def add(digest: str, regions: Tensor, boxes: Tensor, classes: Tensor | None = None) -> None:
            key = torch.tensor(list(bytes.fromhex(digest)), dtype=torch.uint8)
            row = rows.setdefault(digest, len(rows))
            parts = {"digests": key, "regions": regions.half(), "boxes": boxes}
            for name, values in (parts if classes is None else parts | {"classes": classes.int()}).items():
                if name not in buffer:
                    buffer[name] = torch.empty(SHARD_IMAGES, *values.shape, dtype=values.dtype)
                buffer[name][row] = values
            if len(rows) == SHARD_IMAGES:
                self._write_shard(buffer, share)
                rows.clear()

        yield add
        if rows:
            self._write_shard({name: values[: len(rows)] for name, values in buffer.items()}, share)

    def _write_shard(self, parts: dict[str, Tensor], share: Share) -> None:
        if not self._shards:
            write_json(self.folder / "store.json", self.identity)
        with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors", self._workroom(share)) as partial:
            write_shard(parts, partial)
        self.refresh()

    def _workroom(self, share: Share) -> Path:
        return self.folder / "unfinished" / share.name

    def _take_up(self, shard: Shard) -> None:
        self._shards[shard.path] = shard
        for row, digest in enumerate(shard.digests):
            self._places.setdefault(digest, (shard, row))

    def _discard(self, path: Path) -> None:
        note(f"{path} is damaged. Its images will be extracted again.")
        path.unlink(missing_ok=True)
        if self._shards.pop(path, None):
            self._places.clear()
            for shard in list(self._shards.values()):
                self._take_up(shard)

    def read(self, digests: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Regions (images x regions x features, fp16) and boxes (images x regions x 4)."""
        return self._stacked("regions", digests), self._stacked("boxes", digests)

    def read_classes(self, digests: Sequence[str]) -> Tensor:
        """Images x regions, with -1 where there is none."""
        if not self.classes:
            return torch.full((len(digests), self.shape[0]), -1)
        return self._stacked("classes", digests).long()

    def _stacked(self, name: str, digests: Sequence[str]) -> Tensor:
        """Every read is checked, since a file can be damaged without a new date, or in a study's course."""
        rows = []
        try:
            places = [self._places[digest] for digest in digests]
            for shard in {shard for shard, _ in places}:
                shard.check_size()
            for shard, row in places:
                rows.append(shard.row(name, row))
        except (Damaged, KeyError) as error:
            if isinstance(error, Damaged):
                shard.path.unlink(missing_ok=True)
            raise Fatal(
                f"A file of features in {self.folder} was damaged or removed.\n"
                "Run the same command again, which extracts those images anew. Finished runs are kept."
            ) from error
        return torch.from_numpy(np.stack(rows))
