"""Divides a study's feature extraction among jobs."""

import io
import math
from contextlib import redirect_stderr
from dataclasses import replace

import numpy as np

from radpair.datasets.pairs import Pairs
from radpair.extraction.extract import Extractor
from radpair.extraction.importer import Importer
from radpair.extraction.share import Share
from radpair.images.frontal import choose_frontal
from radpair.images.thumbnails import never_opened, with_thumbnails
from radpair.studies.pretext.study import Study

_IMAGES_A_SHARE = 2000
_MOST_TO_OPEN_ON_A_LOGIN_NODE = 1000


def has_features(study: Study) -> bool:
    """Whether the study can be planned without long work."""
    regions, sets = study.regions, _sets(study)
    if isinstance(regions, Importer):
        return regions.has_all()
    if sum(map(never_opened, sets)) > _MOST_TO_OPEN_ON_A_LOGIN_NODE:
        return False
    with redirect_stderr(io.StringIO()):  # the planning tells what is left out
        readable = [with_thumbnails(choose_frontal(pairs)) for pairs in sets]
    return all(map(regions.has_all, readable))


def count_shares(study: Study) -> int:
    if isinstance(study.regions, Importer):
        return len(study.regions.files)
    return math.ceil(sum(map(len, _sets(study))) / _IMAGES_A_SHARE)


def extract_share(study: Study, threads: int, share: Share) -> None:
    if isinstance(study.regions, Importer):
        study.regions.import_share(share)
        return
    extractor = Extractor(study.regions.backbone, replace(study.regions.compute, threads=threads))
    for pairs in map(choose_frontal, _sets(study)):
        if (own := np.arange(len(pairs)) % share.of == share.number).any():
            extractor.with_features(with_thumbnails(pairs.select(own)), share)


def _sets(study: Study) -> list[Pairs]:
    return [study.data.internal, *study.data.external.values()]
