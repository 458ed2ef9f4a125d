"""Chooses where regions come from."""

from radpair.backbones.base import RegionBackbone
from radpair.backbones.detr import Detr
from radpair.backbones.grid import Grid
from radpair.backbones.mask_rcnn import MaskRcnn
from radpair.core.device import Compute
from radpair.extraction.extract import Extractor
from radpair.extraction.importer import Importer
from radpair.extraction.settings import FeatureSettings

RegionSource = Extractor | Importer

_DETECTORS: tuple[type[RegionBackbone], ...] = (MaskRcnn, Detr)


def region_source(settings: FeatureSettings, compute: Compute) -> RegionSource:
    if not settings.needs_images:
        return Importer(settings)
    if settings.extractor == Grid.extractor:
        grid = Grid(settings.backbone or Grid.default, settings.pixels, compute, settings.grid_size)
        return Extractor(grid, compute)
    kind = next(kind for kind in _DETECTORS if kind.extractor == settings.extractor)
    return Extractor(kind(settings.backbone or kind.default, settings.pixels, compute), compute)
