"""The names of what a report compares."""

FIXED_BAG, NEAREST_CAPTION = "control:fixed-bag", "control:nearest-caption"
GENERATED, RETRIEVED = "best:generated", "best:retrieved"  # its two candidates, kept but not compared

MAIN = ("best", "words", "paper", FIXED_BAG, NEAREST_CAPTION)


def format_caption_reference(image_id: str) -> str:
    """What NEAREST_CAPTION stores in place of a training image's caption. It is resolved for scoring."""
    return f"[caption of {image_id}]"
