"""What the runs of one variant share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from radpair.components.catalogue import Catalogue
from radpair.components.loading import Component
from radpair.core.device import Compute
from radpair.core.settings import drop_keys, flatten, list_added_defaults
from radpair.models.encoder import JointEncoder
from radpair.models.sizes import Sizes
from radpair.studies.pretext.corpus import Corpus
from radpair.studies.pretext.data import StudyData
from radpair.studies.pretext.scenarios import Scenario
from radpair.studies.pretext.settings import StudySettings
from radpair.studies.pretext.variants import Variant, variant_name

ALGORITHM_VERSION = 2  # raise it whenever a change alters a run's results


@dataclass(frozen=True)
class Setup:
    variant: Variant
    compute: Compute
    catalogue: Catalogue
    corpus: Corpus

    @property
    def settings(self) -> StudySettings:
        return self.variant.settings

    @property
    def data(self) -> StudyData:
        return self.corpus.data

    @property
    def encoder(self) -> Component:
        return self.catalogue.encoder(self.settings.model.encoder)

    @property
    def sizes(self) -> Sizes:
        return self.corpus.start.sizes(self.corpus.store.shape[1], self.corpus.store.classes)

    @cached_property
    def data_spec(self) -> dict[str, Any]:
        return {"split": self.settings.split.model_dump(), "data": self.data.fingerprint}

    @cached_property
    def feature_spec(self) -> dict[str, Any]:
        return {"extractor": self.settings.features.extractor, "features": self.corpus.store.identity}

    @cached_property
    def spec(self) -> dict[str, Any]:
        """What every run of an encoder depends on."""
        return {
            "algorithm": ALGORITHM_VERSION,
            "precision": self.compute.precision,
            "model": self.corpus.start.identity,
            "encoder": self.encoder.identity,
            **self.feature_spec,
            **self.data_spec,
        }

    def with_variant(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """A run's variant names only the changes that reach it, so other variants can share the run."""
        keys = [f"{key}." for key in flatten(spec)]
        changes = self.variant.changes
        own = {key: changes[key] for key in changes if any(k.startswith(f"{key}.") for k in keys)}
        return drop_keys(spec, set(list_added_defaults(self.settings))) | {"variant": variant_name(own)}

    def starting_encoder(self, scenario: Scenario, pretrain_seed: int) -> JointEncoder:
        encoder = self.corpus.start.encoder(
            self.encoder.kind, self.sizes, pretrain_seed, scenario.pretrained_start
        )
        if self.settings.model.standardise_regions:
            encoder.regions.standardise(self.corpus.typical_regions)
        return encoder
