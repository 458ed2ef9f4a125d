"""Draws something like a frontal chest radiograph."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_SIDE = 192


def draw_chest(rng: np.random.Generator, large_heart: bool, pacemaker: bool) -> Image.Image:
    picture = Image.new("L", (_SIDE, _SIDE), 10)
    pen = ImageDraw.Draw(picture)
    shift_x, shift_y = rng.uniform(-0.03, 0.03, size=2)
    scale = rng.uniform(0.94, 1.06)

    def box(x: float, y: float, half_width: float, half_height: float) -> list[float]:
        """Coordinates count from the middle of the chest, in picture widths."""
        left, right = (0.5 + shift_x + (x + side * half_width) * scale for side in (-1, 1))
        top, bottom = (0.5 + shift_y + (y + side * half_height) * scale for side in (-1, 1))
        return [value * _SIDE for value in (left, top, right, bottom)]

    tissue = int(rng.integers(125, 160))
    pen.rounded_rectangle(box(0, 0.1, 0.44, 0.52), radius=_SIDE / 5, fill=tissue)
    pen.rectangle(box(0, -0.45, 0.1, 0.1), fill=tissue)
    for side in (-1, 1):
        pen.ellipse(box(side * 0.21, -0.02, 0.17, 0.33), fill=int(rng.integers(35, 60)))
        for rib in range(7):
            pen.arc(box(side * 0.2, -0.19 + rib * 0.08, 0.19, 0.07), 190, 350, fill=tissue - 30, width=3)
        pen.ellipse(box(side * 0.21, 0.4, 0.21, 0.14), fill=tissue + 20)
    pen.rectangle(box(0, 0, 0.035, 0.5), fill=tissue + 45)
    heart = rng.uniform(0.23, 0.28) if large_heart else rng.uniform(0.11, 0.15)
    pen.ellipse(box(0.05, 0.14, heart, 0.07 + heart / 2.5), fill=tissue + 55)
    if pacemaker:
        pen.ellipse(box(0.25, -0.2, 0.05, 0.04), fill=250)
        pen.arc(box(0.2, -0.02, 0.2, 0.2), 110, 280, fill=245, width=2)

    # Without a texture of its own, a chest would now and then be a near copy of another.
    texture = Image.fromarray(rng.normal(0, 5, (32, 32)).astype(np.float32)).resize((_SIDE, _SIDE))
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(1.5))) + np.asarray(texture)
    pixels += rng.normal(0, 2, (_SIDE, _SIDE))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
