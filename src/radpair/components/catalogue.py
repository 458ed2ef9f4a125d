"""What each name in the settings stands for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from radpair.backbones.plugin import PluginBackbone, RegionExtractor
from radpair.components.loading import Component, installed_names, load_installed, load_plugins
from radpair.core.device import Compute
from radpair.core.errors import RadpairError, did_you_mean
from radpair.extraction.applicability import check_feature_settings
from radpair.extraction.extract import Extractor
from radpair.extraction.settings import EXTRACTORS, FeatureSettings
from radpair.extraction.source import RegionSource, region_source
from radpair.models.encoder import JointEncoder
from radpair.models.two_stream import TwoStreamEncoder
from radpair.objectives import OBJECTIVES
from radpair.objectives.base import Objective

ENCODERS = {kind.name: kind for kind in (JointEncoder, TwoStreamEncoder)}

_TAKEN = {*OBJECTIVES, *ENCODERS, *EXTRACTORS, "general", "random", "mlm-text", "all"}


class UnknownName(RadpairError):
    def __init__(self, name: str, noun: str, known: list[str]) -> None:
        super().__init__(
            f'There is no {noun} "{name}". {did_you_mean(name, known)} The {noun}s are '
            f"{', '.join(known)}.\nFor your own, add --plugin FILE.py."
        )
        self.known = known


class Catalogue:
    def __init__(self, plugins: Iterable[str | Path | type] = ()) -> None:
        self.plugins: dict[str, Component] = {}
        for given in plugins:
            for found in load_plugins(given):
                if found.name in _TAKEN or self.plugins.setdefault(found.name, found).source != found.source:
                    raise RadpairError(
                        f'The name "{found.name}" is taken.\nGive {found.kind.__name__} another.'
                    )

    @property
    def given_tasks(self) -> list[str]:
        return [name for name, plugin in self.plugins.items() if issubclass(plugin.kind, Objective)]

    def task(self, name: str) -> Component:
        return self._find(name, "task", Objective, OBJECTIVES)

    def encoder(self, name: str) -> Component:
        return self._find(name, "encoder", JointEncoder, ENCODERS)

    def regions(
        self, settings: FeatureSettings, compute: Compute, stored_settings: Mapping[str, Any] | None = None
    ) -> RegionSource:
        """`stored_settings` are those of the output directory, if it exists."""
        found = self._find(settings.extractor, "extractor", RegionExtractor, dict.fromkeys(EXTRACTORS))
        check_feature_settings(settings, stored_settings or {})
        if settings.extractor in EXTRACTORS:
            return region_source(settings, compute)
        return Extractor(PluginBackbone(found.kind, found.source, settings.pixels, compute), compute)

    def _find(self, name: str, noun: str, base: type, own: Mapping[str, type | None]) -> Component:
        if name in own:
            return Component(own[name])
        if name not in self.plugins and name in installed_names():
            self.plugins[name] = load_installed(name)
        known = [*own, *(other for other, plugin in self.plugins.items() if issubclass(plugin.kind, base))]
        if name not in known:
            raise UnknownName(name, noun, known)
        return self.plugins[name]
