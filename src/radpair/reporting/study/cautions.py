"""What limits the findings, as sentences to stand beside them."""

from collections.abc import Iterator

from radpair.core.errors import counted
from radpair.reporting.study.numbers import listed
from radpair.studies.pretext.analysis.measure import has_several_pretrainings, repeats
from radpair.studies.pretext.analysis.results import StudyResult
from radpair.studies.pretext.names import INTERNAL


def list_warnings(result: StudyResult) -> list[str]:
    """Reasons not to publish the answer. They come before it."""
    return [*_describe_quick_recipe(result), *_describe_unfinished_runs(result)]


def cautions(result: StudyResult) -> list[str]:
    """Limits of the answer. They come after it."""
    return [
        *_describe_seeds(result),
        *_describe_label_fraction(result),
        *_describe_truncation(result),
        *_count_flags(result),
    ]


def _describe_truncation(result: StudyResult) -> Iterator[str]:
    """A manifest of format version 2 has no counts."""
    if counts := result.manifest.get("truncated_texts"):
        data = result.manifest["data"]
        totals = {name: data["external"].get(name, data["internal"])["samples"] for name in counts}
        parts = [
            f"{count:,} of {totals[name]:,}{f' in {name}' if len(counts) > 1 else ''}"
            for name, count in counts.items()
        ]
        max_tokens = result.manifest["settings"]["model"]["max_tokens"]
        yield f"Texts truncated to {max_tokens} tokens: {listed(parts)}."


def _describe_quick_recipe(result: StudyResult) -> Iterator[str]:
    if result.is_quick:
        yield (
            "This is a quick study, which only checks the set-up: "
            "it trains too little for its scores to mean anything."
        )


def _describe_unfinished_runs(result: StudyResult) -> Iterator[str]:
    status = result.status
    if (done := status.count("done")) < len(status.runs):
        yield (
            f"This study is unfinished: {done:,} of its {counted(len(status.runs), 'run')} are done. "
            "A comparison uses the seeds that both sides have, and the findings can change."
        )
    if failed := status.count("failed"):
        yield f"{counted(failed, 'run')} failed, which may flatter the means and the spreads of the others."


def _describe_seeds(result: StudyResult) -> Iterator[str]:
    if not result.scenarios:
        return
    runs = result.variants[result.primary.variant]
    repeat_count = max(len(repeats(runs, [name])) for name in result.answer["scenario"])
    kind = "pretraining" if has_several_pretrainings(runs) else "fine-tuning"
    patients = counted(result.test_sets[INTERNAL]["patients"], "test patient")
    if repeat_count < 2:
        yield "One finished seed gives no intervals."
    else:
        yield (
            f"The intervals are over {counted(repeat_count, f'{kind} seed')} and {patients}. Verdicts use "
            f"Holm's correction, and a difference within ±{result.statistics.negligible:g} is negligible."
        )
    if not result.has_repeated_pretraining:
        yield (
            "With one pretraining seed finished, this report compares these encoders and makes no "
            "claim about objectives: another initialization could rank them differently."
        )
    if result.manifest["settings"]["pretrain"]["seeds"] == 1:
        yield "To test the objectives, raise pretrain.seeds."


def _describe_label_fraction(result: StudyResult) -> Iterator[str]:
    if (fraction := result.manifest["settings"]["finetune"]["label_share"]) < 1:
        yield f"Unless a variant says otherwise, every classifier here had {100 * fraction:g}% of the labels."


def _count_flags(result: StudyResult) -> Iterator[str]:
    counts = result.flags.groupby("flag", sort=False).size()
    if len(counts):
        kinds = listed([f"{kind} ({count:,})" for kind, count in counts.items()])
        yield f"Flags: {kinds}. Every flagged run that has scores is in the tables."
