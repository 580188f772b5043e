"""Check the picture of a floor plan."""

import io
import struct
import warnings

from PIL import ExifTags, Image, ImageOps

from collector.server.replies import Refusal

MAX_IMAGE_BYTES = 20 * 2**20
MAX_PIXELS = 100_000_000


def checked(data: bytes) -> tuple[bytes, str, float]:
    """Return the image upright and without GPS tags, its media type, and height / width."""
    too_large = Refusal(413, f"the image has more than {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            kind = "PNG" if image.format == "PNG" else "JPEG"
            image.load()
            exif = image.getexif()  # A phone's photo may be turned, and say where it was taken.
            if exif.get(ExifTags.Base.Orientation, 1) != 1 or ExifTags.IFD.GPSInfo in exif:
                image, out = ImageOps.exif_transpose(image), io.BytesIO()
                image.save(out, kind, quality=92)
                data = out.getvalue()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, struct.error):
        raise Refusal(400, "that is not a whole PNG or JPEG image. Save it as one.") from None
    return data, f"image/{kind.lower()}", image.height / image.width
