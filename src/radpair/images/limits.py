"""What makes an image unreadable."""

MAX_PIXELS = 80_000_000


class UnreadableImage(Exception):
    """Carries the cause, as a clause."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"it has over {MAX_PIXELS:,} pixels")
