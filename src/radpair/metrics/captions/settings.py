"""Which caption metrics to compute, and with which models. The defaults are the 2026 challenge's."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import field_validator

from radpair.core.errors import did_you_mean
from radpair.core.settings import Count, Section, Words, find_changed_settings, reject_setting

TITLES = {
    "bertscore": "BERTScore",
    "rouge1": "ROUGE-1",
    "bleurt": "BLEURT",
    "bleu": "BLEU-1",
    "meteor": "METEOR",
    "cider": "CIDEr",
    "clipscore": "CLIPScore",
}

_OTHER_NAMES = {"rouge": "rouge1", "bleu1": "bleu"}


class BertScoreSettings(Section):
    model: str = "microsoft/deberta-xlarge-mnli"
    layer: Count | None = None  # the bert-score package's choice for the model
    idf: bool = True  # as in 2025 and 2026; 2023 had none
    measure: Literal["f1", "recall"] = "f1"


class BleurtSettings(Section):
    model: str = "lucadiliello/BLEURT-20-D12"


class ClipScoreSettings(Section):
    model: str = "timm/vit_base_patch32_clip_224.openai"  # OpenAI's ViT-B/32, with both towers


class MeteorSettings(Section):
    wordnet: str | None = None  # a folder; without one, NLTK's copy or else the system's


class MetricSettings(Section):
    metrics: Words = tuple(TITLES)
    bertscore: BertScoreSettings = BertScoreSettings()
    bleurt: BleurtSettings = BleurtSettings()
    clipscore: ClipScoreSettings = ClipScoreSettings()
    meteor: MeteorSettings = MeteorSettings()

    def inherit_idf(self, manifest: Mapping[str, Any]) -> Self:
        """Keep the bertscore.idf in an output directory's `manifest`, unless the user has set it."""
        if not manifest or "idf" in self.bertscore.model_fields_set:
            return self
        bertscore = self.bertscore.model_copy(update={"idf": manifest["settings"]["bertscore"]["idf"]})
        return self.model_copy(update={"bertscore": bertscore})

    def check_metric_settings(self, stored_settings: Mapping[str, Any]) -> None:
        """Raise if a changed setting is for a metric that is not computed, and is not a stored one."""
        for metric in sorted(type(self).model_fields.keys() & (TITLES.keys() - set(self.metrics))):
            changed = find_changed_settings(getattr(self, metric), stored_settings.get(metric, {}))
            for name, value in changed.items():
                remedy = f"Remove it, or add {metric} to --metrics."
                reject_setting(f"{metric}.{name}", value, f"--metrics {','.join(self.metrics)}", remedy)

    @field_validator("metrics")
    @classmethod
    def _known_metrics(cls, given: Sequence[str]) -> Sequence[str]:
        """Each once, in the order of TITLES."""
        wanted = set()
        for name in filter(None, map(str.strip, ",".join(given).split(","))):
            key = name.casefold().replace("-", "").replace("_", "")
            if (key := _OTHER_NAMES.get(key, key)) not in TITLES:
                raise ValueError(
                    f'There is no metric "{name}". {did_you_mean(key, TITLES)} '
                    f"The metrics are {', '.join(TITLES)}"
                )
            wanted.add(key)
        if not wanted:
            raise ValueError(f"Name one or more of {', '.join(TITLES)}")
        return tuple(key for key in TITLES if key in wanted)
