"""Pictures of results."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._pictures import Picture
from ._results import Hit
from ._track import Field
from ._types import ImageLike

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageDraw import ImageDraw

_COLOURS = ("#00e070", "#ff40c0", "#00c0ff", "#ffc000", "#b080ff", "#ff7030")
_INVALID_COLOUR = "#ff3030"
_NO_DATA = 1e30  # float rasters mark missing pixels with huge values


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Other types are stretched over their own range, since 12-bit data would look black."""
    if pixels.dtype == np.uint8:
        return pixels
    values = pixels.astype(np.float64)
    known = values[np.abs(values) < _NO_DATA]
    least, greatest = (known.min(), known.max()) if known.size else (0.0, 0.0)
    values = np.clip(np.nan_to_num(values, nan=least), least, greatest)
    stretched: NDArray[np.uint8] = np.rint((values - least) * 255 / (greatest - least or 1)).astype(
        np.uint8
    )
    return stretched


def _draw_hits(pen: "ImageDraw", hits: list[Hit], colour: str, size: tuple[int, int]) -> None:
    for hit in hits:
        outline = [(round(x), round(y)) for x, y in (*hit.corners, hit.corners[0])]
        thickness = max(1, min(2 + max(size) // 1000, min(hit.width, hit.height) // 8))
        pen.line(outline, "black", thickness + 2, joint="curve")
        pen.line(outline, colour, thickness, joint="curve")
        if hit.angle:  # from the centre to the middle of the template's top
            (x0, y0), (x1, y1) = hit.corners[:2]
            pen.line([hit.center, ((x0 + x1) / 2, (y0 + y1) / 2)], colour, thickness)


def _draw_labels(pen: "ImageDraw", hits: list[Hit], colour: str, size: tuple[int, int]) -> None:
    from PIL import ImageFont

    font = ImageFont.load_default(max(11, max(size) // 90))
    for hit in reversed(hits):  # the best on top
        text = f"{hit.score:.3f}" if abs(hit.score) < 10 else f"{hit.score:.4g}"
        _, _, width, height = pen.textbbox((0, 0), text, font)
        x = max(0, min(hit.x, size[0] - width - 4))
        y = hit.y - height - 4 if hit.y >= height + 4 else hit.y + hit.height + 1
        pen.rectangle((x, y, x + width + 3, y + height + 2), colour)
        pen.text((x + 2, y), text, "black", font)


def _draw_field(pen: "ImageDraw", field: Field[Any], size: tuple[int, int]) -> None:
    columns = field.columns()
    starts, moves = columns["x"] + 1j * columns["y"], columns["dx"] + 1j * columns["dy"]
    valid = columns["valid"]
    thickness = max(1, round(max(size) / 1000))
    for start in starts[~valid & np.isfinite(starts)]:
        x, y = start.real, start.imag
        pen.ellipse((x - 2, y - 2, x + 2, y + 2), outline=_INVALID_COLOUR)
    if not valid.any():
        return
    # Long arrows about reach their neighbours.
    spacing = min(np.sqrt(size[0] * size[1] / len(starts)), max(size) / 20)
    gain = max(1, 0.9 * spacing / max(np.percentile(np.abs(moves[valid]), 95), 0.1))
    for start, move in zip(starts[valid], moves[valid] * gain, strict=True):
        tip = start + move
        path = [start, tip, tip - move * (0.3 + 0.15j), tip, tip - move * (0.3 - 0.15j)]
        points = [(point.real, point.imag) for point in path]
        pen.line(points, "black", thickness + 2)
        pen.line(points, _COLOURS[0], thickness)


def draw(
    image: ImageLike,
    hits: Hit | Iterable[Hit] | Iterable[Iterable[Hit]] | Field[Any] | None,
    *,
    labels: bool = True,
    order: Literal["rgb", "bgr"] = "rgb",
) -> "Image":
    """A Pillow copy of the image with results drawn on it. Notebooks show it; `.save` writes it.

    Args:
        image: What was searched.
        hits: What `find`, `best` or `find_many` returned, drawn as boxes with a colour for each
            template; or a `Field`, drawn as magnified arrows with red rings where it is not valid.
        labels: Write each hit's score beside it.
        order: The channel order of a colour array.
    """
    from PIL import Image, ImageDraw

    if order not in ("rgb", "bgr"):
        raise ValueError(f'order must be "rgb" or "bgr", not {order!r}')
    picture = Picture.read(image, "the image")
    pixels = np.atleast_3d(picture.on_host())
    colours = pixels[..., 0] if picture.channels < 3 else pixels[..., :3]
    if order == "bgr" and picture.channels >= 3 and not picture.is_file:
        colours = colours[..., ::-1]
    canvas = Image.fromarray(_as_bytes(colours)).convert("RGB")
    pen = ImageDraw.Draw(canvas)
    if isinstance(hits, Field):
        _draw_field(pen, hits, canvas.size)
        return canvas

    items: list[Any] = [] if hits is None else [hits] if isinstance(hits, Hit) else list(hits)
    groups = [items] if all(isinstance(item, Hit) for item in items) else list(map(list, items))
    for step in (_draw_hits, _draw_labels) if labels else (_draw_hits,):
        for index, group in enumerate(groups):
            step(pen, group, _COLOURS[index % len(_COLOURS)], canvas.size)
    return canvas
