"""A floor plan's lines, made ready to lie over colours."""

import io
from functools import lru_cache

from PIL import Image, ImageOps, ImageStat

MOST_PIXELS = 2000
DARKEST = 0.6


@lru_cache(maxsize=20)  # Every figure of a report draws the same plans.
def ink_of(picture: bytes) -> Image.Image | None:
    """How opaque each pixel is to be. None if Pillow cannot read the picture."""
    try:
        with Image.open(io.BytesIO(picture)) as opened:
            opened.draft(None, (MOST_PIXELS, MOST_PIXELS))
            grey = ImageOps.exif_transpose(opened).convert("RGBA").convert("LA")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    grey.thumbnail((MOST_PIXELS, MOST_PIXELS))
    light = Image.new("L", grey.size, 255)
    light.paste(grey.getchannel("L"), mask=grey.getchannel("A"))
    blueprint = ImageStat.Stat(light).median[0] < 100  # Light lines on a dark ground.
    ink = ImageOps.autocontrast(light) if blueprint else ImageOps.invert(light)
    return ink.point(lambda shade: round(shade * DARKEST))
