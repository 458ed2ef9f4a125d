"""A user's image, as a page can hold it."""

import base64
import io
from pathlib import Path

from radpair.images.decode import read_picture

_SIDE = 320


def picture(path: str) -> str:
    """Drawn afresh, so that none of the file's metadata reaches the page."""
    small = read_picture(Path(path), _SIDE)
    small.thumbnail((_SIDE, _SIDE))
    small.info.clear()
    jpeg = io.BytesIO()
    small.save(jpeg, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
