"""Pictures of results."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._edges import read_edges
from ._match import prepare_for
from ._options import NO_SETTINGS
from ._pictures import Picture
from ._results import Hit
from ._template import Template
from ._track import Field
from ._types import ImageLike

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageDraw import ImageDraw

_COLOURS = ("#00e070", "#ff40c0", "#00c0ff", "#ffc000", "#b080ff", "#ff7030")
_FAULT_COLOUR = "#ff3030"  # of a missing edge, or a vector that is not valid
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


def _trace(picture: Picture, template: Template, hits: list[Hit]) -> NDArray[Any]:
    """The edges of all the hits."""
    if not isinstance(template, Template):
        raise TypeError("template must be the ph.Template that was sought, or one for each list")
    if template.method != "shape":
        return read_edges(b"")
    common, prepared = prepare_for(picture, template, NO_SETTINGS)
    pixels = picture.converted(common)
    poses = ((*hit.center, hit.angle, hit.scale, hit.stretch, hit.mirrored) for hit in hits)
    return read_edges(b"".join(_core.trace_edges(pixels, prepared, pose) for pose in poses))


def _draw_edges(pen: "ImageDraw", edges: NDArray[Any], colour: str, thickness: int) -> None:
    halves = 0.5j * edges["normal"] * edges["length"]
    ends = np.stack([edges["place"] - halves, edges["place"] + halves], axis=1).view(float)
    for line in np.rint(ends).tolist():
        pen.line(line, colour, thickness)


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
        pen.ellipse((x - 2, y - 2, x + 2, y + 2), outline=_FAULT_COLOUR)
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


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    is_one = isinstance(value, Hit | str | np.ndarray) or not isinstance(value, Iterable)
    return [] if value is None else [value] if is_one else list(value)


def draw(
    image: ImageLike,
    hits: Hit
    | Iterable[Hit]
    | Iterable[Iterable[Hit]]
    | Mapping[Any, Iterable[Hit]]
    | Field[Any]
    | None,
    template: Template | Iterable[Template] | Mapping[Any, Template] | None = None,
    *,
    labels: bool = True,
    order: Literal["rgb", "bgr"] = "rgb",
) -> "Image":
    """A Pillow copy of the image with results drawn on it. Notebooks show it; `.save` writes it.

    Args:
        image: What was searched.
        hits: What `find`, `best` or `find_many` returned, drawn as boxes with a colour for each
            template; or a `Field`, drawn as magnified arrows with red rings where it is not valid.
        template: The `Template` that was sought, or those of `find_many`. A shape's edges are then
            traced at each hit, in red where the image lacks them.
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

    items = _as_list(hits)
    groups = [items] if all(isinstance(item, Hit) for item in items) else list(map(list, items))
    if template is not None:
        templates = _as_list(template)
        if len(templates) != len(groups):
            raise ValueError(
                f"there are {len(templates)} templates for {len(groups)} lists of hits"
            )
        for index, (sought, group) in enumerate(zip(templates, groups, strict=True)):
            edges = _trace(picture, sought, group)
            side = min((min(hit.width, hit.height) for hit in group), default=0)
            thickness = max(1, round(min(side / 40, max(2, max(canvas.size) / 500))))
            # What one hit lacks may be an edge of another that lies on top, so those come last.
            _draw_edges(pen, edges[~edges["is_shown"]], _FAULT_COLOUR, thickness)
            _draw_edges(pen, edges[edges["is_shown"]], _COLOURS[index % len(_COLOURS)], thickness)
    for step in (_draw_hits, _draw_labels) if labels else (_draw_hits,):
        for index, group in enumerate(groups):
            step(pen, group, _COLOURS[index % len(_COLOURS)], canvas.size)
    return canvas
