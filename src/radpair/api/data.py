"""Fetching data, looking at it and extracting its features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from radpair.api.arguments import (
    DEFAULT_RECIPE,
    PathLike,
    Plugins,
    as_path,
    as_paths,
    as_recipe,
    catalogue_of,
)

if TYPE_CHECKING:
    from radpair.datasets.download import Download
    from radpair.extraction.stored import StoredFeatures
    from radpair.studies.inspection.findings import Inspection


def download(name: str, folder: PathLike, *, server: str | None = None) -> Download:
    """Fetch openi or rocov2 into `folder`, which can then be given as data. `server` names a mirror."""
    from radpair.datasets.download import download_data

    return download_data(name, as_path(folder), server)


def inspect(
    data: PathLike,
    *,
    external: PathLike | Sequence[PathLike] = (),
    out: PathLike | None = None,
    text_only: bool = False,
    recipe: PathLike = DEFAULT_RECIPE,
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Inspection:
    """Count what is kept and left out, describe the labels and the text, and look for leaks.

    The splits and the token limit are those of a study with this recipe and these settings. `columns` maps
    roles to column names. With `text_only`, the images are neither opened nor needed. `out` names a page to
    write, which holds the data.
    """
    from radpair.studies.inspection.inspect import InspectionSettings, inspect_data
    from radpair.studies.pretext.recipe import read_recipe

    if out is not None:
        from radpair.reporting import inspection_page

        inspection_page.check_target(as_path(out))
    chosen = InspectionSettings.of(read_recipe(as_recipe(recipe)), settings or {})
    found, samples = inspect_data(as_path(data), as_paths(external), columns or {}, chosen, text_only)
    if out is not None:
        inspection_page.write_inspection_page(as_path(out), found, samples)
    return found


def features(
    data: PathLike,
    *,
    extractor: str | None = None,
    recipe: PathLike = DEFAULT_RECIPE,
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    plugins: Plugins = (),
) -> StoredFeatures:
    """Extract region features into the cache now, as a study with this recipe and these settings would."""
    from radpair.core.device import Compute
    from radpair.datasets.applicability import check_data_settings
    from radpair.datasets.reading import read_pairs
    from radpair.extraction.stored import StoredFeatures
    from radpair.images.frontal import choose_frontal
    from radpair.studies.pretext.variants import load_design

    catalogue, changes = catalogue_of(plugins), {"features.extractor": extractor} if extractor else {}
    chosen = load_design(as_recipe(recipe), {**(settings or {}), **changes}, catalogue, {}).settings
    need_images = chosen.features.needs_images
    pairs = read_pairs(
        as_path(data), columns or {}, chosen.data, need_images=need_images, need_patients=False
    )
    check_data_settings(chosen.data, [pairs], {})
    source = catalogue.regions(chosen.features, Compute.choose(chosen))
    pairs = source.with_features(choose_frontal(pairs) if need_images else pairs)
    return StoredFeatures(pairs.table[["id", "text", "digest"]], source.store, pairs.excluded)
