"""Computes the chosen caption metrics for several systems at once, and says how each score was made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radpair.core.progress import note
from radpair.metrics.bootstrap import estimate
from radpair.metrics.captions.missing import why_missing
from radpair.metrics.captions.model_names import CONTEST_MODELS, LAYERS, known_as, layer_of, shown_name
from radpair.metrics.captions.rouge import rouge1, words
from radpair.metrics.captions.settings import TITLES, MetricSettings

if TYPE_CHECKING:
    from radpair.core.device import Compute

Systems = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Measured:
    """All by metric."""

    by_image: dict[str, dict[str, NDArray[np.float64]]] = field(default_factory=dict)  # then by system
    missing: dict[str, str] = field(default_factory=dict)  # the cause and the remedy
    how: dict[str, str] = field(default_factory=dict)
    substitutes: dict[str, str] = field(default_factory=dict)  # models or settings unlike the challenge's
    models: dict[str, str] = field(default_factory=dict)

    def summary(self, system: str, groups: ArrayLike) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for metric in TITLES:
            if metric in self.missing:
                flat |= dict.fromkeys([metric, f"{metric}_ci_low", f"{metric}_ci_high"])
                flat[f"{metric}_missing"] = self.missing[metric]
            if metric in self.by_image:
                scores = self.by_image[metric][system]
                flat |= estimate(metric, scores, groups) | {f"{metric}_how": self.how[metric]}
                if metric == "clipscore":
                    flat["images_clipscore"] = int(np.isfinite(scores).sum())
            if metric in self.models:
                flat[f"{metric}_model"] = self.models[metric]
                flat[f"{metric}_is_contest_model"] = metric not in self.substitutes
        return flat


def measure(
    systems: Mapping[str, Sequence[str]],
    true: Sequence[str],
    images: Sequence[str] | None,
    settings: MetricSettings,
    compute: Callable[[], Compute],
) -> Measured:
    """`images` are paths, or "" where there is none. `compute` is called only if a model is needed."""
    captions, true = [list(predicted) for predicted in systems.values()], list(true)
    images = [""] * len(true) if images is None else list(images)
    if any(len(column) != len(true) for column in (*captions, images)):
        raise ValueError("Each system needs one caption for each image.")
    measured = Measured()
    for metric in settings.metrics:
        if metric == "clipscore" and not any(images):
            measured.missing[metric] = "It needs the images. Give their folder or zip with --images."
            continue
        chosen = compute() if metric in CONTEST_MODELS else None
        try:
            if chosen:
                scores, how = _by_model(metric, captions, true, images, settings, chosen)
            else:
                scores, how = _by_overlap(metric, captions, true, settings)
        except Exception as error:  # a model's files can be wrong in more ways than its libraries name
            measured.missing[metric] = why_missing(metric, error, settings)
            note(f"{TITLES[metric]} is left out. {measured.missing[metric]}")
            continue
        measured.by_image[metric], measured.how[metric] = dict(zip(systems, scores, strict=True)), how
        if chosen:
            measured.models[metric] = shown_name(getattr(settings, metric).model)
    return mark_substitutes(measured, settings)


def mark_substitutes(measured: Measured, settings: MetricSettings) -> Measured:
    """Derive `substitutes` from `settings`. Stored scores need it too: older ones ignored idf and measure."""
    descriptions = {metric: _substitute(metric, settings) for metric in measured.models}
    return replace(measured, substitutes={metric: text for metric, text in descriptions.items() if text})


def _by_overlap(
    metric: str, systems: Systems, true: Sequence[str], settings: MetricSettings
) -> tuple[NDArray[np.float64], str]:
    if metric == "rouge1":
        if unseen := sum(1 for caption in true if caption and not words(caption)):
            note(f"ROUGE-1 sees only the letters a to z. True captions that have none score 0: {unseen:,}.")
        return np.array([rouge1(predicted, true) for predicted in systems]), "F of single words, no stemming"
    if metric == "bleu":
        from radpair.metrics.captions.bleu import bleu1

        how = "single words of each caption, with the brevity penalty, no smoothing"
        return np.array([bleu1(predicted, true) for predicted in systems]), how
    if metric == "cider":
        from radpair.metrics.captions.cider import cider

        return cider(systems, true), "CIDEr-D, 1 to 4 words, idf from these true captions"
    from radpair.metrics.captions.meteor import meteor
    from radpair.metrics.captions.wordnet import open_wordnet

    wordnet = open_wordnet(settings.meteor.wordnet)
    return meteor(systems, true, wordnet), f"NLTK's, with Porter stems and WordNet {wordnet.get_version()}"


def _by_model(
    metric: str,
    systems: Systems,
    true: Sequence[str],
    images: Sequence[str],
    settings: MetricSettings,
    compute: Compute,
) -> tuple[NDArray[np.float64], str]:
    how = shown_name(getattr(settings, metric).model)
    if metric == "clipscore":
        from radpair.metrics.captions.clipscore import PROMPT, ClipScore

        how += f', 2.5 x cosine, uncleaned caption after "{PROMPT.strip()}"'
        return ClipScore(settings.clipscore, compute)(systems, images), how
    if metric == "bleurt":
        from radpair.metrics.captions.bleurt import Bleurt

        scores = Bleurt(settings.bleurt, compute)(systems, true)
    else:
        from radpair.metrics.captions.bertscore import BertScore

        own = settings.bertscore
        how += f", layer {layer_of(own)}, {own.measure.capitalize()}, {'with' if own.idf else 'no'} idf"
        scorer = BertScore(own, compute)
        scores, how = scorer(systems, true), f"{how}, {scorer.precision}"
    if not np.isfinite(scores).all():  # the mean would pass over them
        raise ValueError("it gives values that are not numbers")
    return scores, how


def _substitute(metric: str, settings: MetricSettings) -> str | None:
    name = getattr(settings, metric).model
    if known_as(name) not in CONTEST_MODELS[metric]:
        return shown_name(name)
    if metric != "bertscore":
        return None
    layer = layer_of(settings.bertscore)
    is_different = {
        f"layer {layer}": layer != LAYERS[known_as(name)],
        "recall": settings.bertscore.measure == "recall",
        "no idf": not settings.bertscore.idf,
    }
    differences = [text for text, differs in is_different.items() if differs]
    return ", ".join([shown_name(name), *differences]) if differences else None
