"""Score maps and searches."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _files
from ._libraries import dtype_name
from ._options import NO_SETTINGS, Settings, sort_keywords
from ._pictures import Picture, common_form, is_plain
from ._results import Hit
from ._template import Template, TemplateLike, prepare_picture
from ._types import (
    DEFAULT_DTYPE,
    DEFAULT_METHOD,
    DEFAULT_POLARITY,
    ArrayT,
    DeviceLike,
    FindOptions,
    Form,
    ImageLike,
    Method,
    Polarity,
    Range,
    Region,
)

if TYPE_CHECKING:
    from ._core import _Prepared

Key = TypeVar("Key")


def prepare_for(image: Picture, template: Any, named: Settings) -> tuple[Form | None, "_Prepared"]:
    """The form that the image must be converted to, and the template prepared in that form."""
    if isinstance(template, Template):
        template._check_agrees(named)
        common = common_form(image, template._picture, template._settings.alpha)
        return common, template._prepare(common)
    picture = Picture.read(template, "the template")
    common = common_form(image, picture, named.alpha)
    if picture.may_hold_data and common:  # only a fourth channel is questioned, so ask first
        prepare_picture(picture, picture.form, named)
    return common, prepare_picture(picture, common, named)


def _pair(image: Any, template: Any, named: Settings) -> tuple[Any, "_Prepared"]:
    """The image and the template as the extension takes them. Plain arrays go straight through."""
    if is_plain(image):
        if type(template) is Template:
            if template._plain is not None:
                if named is not NO_SETTINGS:
                    template._check_agrees(named)
                return image, template._plain
        elif is_plain(template) and (named.mask is None or type(named.mask) is np.ndarray):
            return image, _core.prepare(template, named)
    picture = Picture.read(image, "the image")
    common, prepared = prepare_for(picture, template, named)
    return picture.converted(common), prepared


def find(
    image: ImageLike,
    template: TemplateLike,
    *,
    method: Method = DEFAULT_METHOD,
    threshold: float | None = None,
    limit: int | None = None,
    overlap: float = 0.3,
    tolerance: float | None = None,
    mask: ImageLike | None = None,
    alpha: bool | None = None,
    region: Region | None = None,
    angle: Range | float | None = None,
    scale: Range | float | None = None,
    stretch: Range | float | None = None,
    angle_step: float | None = None,
    mirror: bool = False,
    polarity: Polarity = DEFAULT_POLARITY,
    contrast: float | None = None,
    verify: bool | None = None,
    overhang: float | None = None,
    compete: bool = False,
    subpixel: bool = False,
    exhaustive: bool = False,
    device: DeviceLike = None,
) -> list[Hit]:
    """Every copy of the template, best first; or with a `threshold`, every place that meets it.

    Args:
        image: An array of shape (H, W) or (H, W, 1..4) from NumPy, PyTorch, CuPy or JAX, a path or
            a Pillow image.
        template: The same, or a `Template`.
        method, mask, alpha, angle, scale, stretch, angle_step, mirror, polarity, contrast:
            See `Template`.
        threshold: The worst score to accept. Without it "zncc" finds the copies and "shape" uses
            0.6; other methods need it or `limit`.
        verify: Whether to keep only the copies. By default, "zncc" does if there is no `threshold`.
            False with no `threshold` uses 0.9, or 0.8 with poses.
        overhang: The share of the template that may lie outside the image, under 1. By default 0,
            or 0.1 with poses, or 0.4 for "shape". The score covers the rest.
        compete: In `find_many`, give each place to the template that fits it best.
        limit: At most this many hits.
        overlap: The greatest intersection over union of two hits, from 0 to 1.
        tolerance: The greatest `difference` to accept, in pixel values.
        region: (x, y, width, height) to search. Hits stay in the image's coordinates.
        subpixel: Refine each hit's `center` to a fraction of a pixel.
        exhaustive: Score every position, for checking and timing. The hits are the same.
        device: "cpu", "cuda" or "cuda:N". By default, wherever the image is.

    Raises:
        ValueError: For a bad value, such as a template larger than the image.
        TypeError: For a bad type.
        RuntimeError: If the GPU is missing or fails.
    """
    named = Settings(
        method, mask, alpha, angle, scale, stretch, angle_step, mirror, polarity, contrast
    )
    image, prepared = _pair(image, template, named)
    options = (threshold, limit, overlap, tolerance, region, subpixel, exhaustive)
    return _core.find_many(image, (prepared,), (*options, verify, overhang, compete), device)[0]


def best(image: ImageLike, template: TemplateLike, **keywords: Unpack[FindOptions]) -> Hit | None:
    """The best place for the template, however poor. To ask if it is there, use `find(limit=1)`.

    It takes the keywords of `find`, though `limit` and `overlap` cannot change the answer. It
    returns None if no place meets a given `threshold`, `tolerance` or `verify=True`, or every
    window holds NaN.
    """
    named, options, device = sort_keywords(keywords)
    return _core.best(*_pair(image, template, named), options, device)


@overload
def find_many(  # type: ignore[overload-overlap]
    image: ImageLike, templates: Mapping[Key, TemplateLike], **keywords: Unpack[FindOptions]
) -> dict[Key, list[Hit]]: ...
@overload
def find_many(
    image: ImageLike, templates: Iterable[TemplateLike], **keywords: Unpack[FindOptions]
) -> list[list[Hit]]: ...
def find_many(image: ImageLike, templates: Any, **keywords: Unpack[FindOptions]) -> Any:
    """What `find` gives for each template, sharing the work on the image.

    A list of templates gives a list of results, and a dict gives a dict. The templates may differ
    in size, and as `Template`s in method, mask and ranges. It takes the keywords of `find`.
    """
    named, options, device = sort_keywords(keywords)
    picture = Picture.read(image, "the image")
    check_is_collection(templates, len(picture.shape))
    by_key = templates if isinstance(templates, Mapping) else dict(enumerate(templates))

    # Templates from files may each need the image in another form.
    groups: dict[object, tuple[Form | None, dict[object, _Prepared]]] = {}
    for key, template in by_key.items():
        try:
            if is_plain(image) and is_plain(template):
                common, prepared = None, _pair(image, template, named)[1]
            else:
                common, prepared = prepare_for(picture, template, named)
        except (ValueError, TypeError) as error:
            error.add_note(f"in template {key!r}")
            raise
        groups.setdefault(picture.conversion_key(common), (common, {}))[1][key] = prepared

    found: dict[object, list[Hit]] = dict.fromkeys(by_key, [])  # noqa: RUF024
    if keywords.get("compete") and len(groups) > 1:
        whole = (0, 0, picture.shape[1], picture.shape[0])
        candidates = {}
        for common, members in groups.values():
            pixels = picture.converted(common)
            for key, prepared in members.items():
                packed = _core.find_part(pixels, prepared, options, device, whole, whole)
                candidates[key] = prepared, packed
        rivals, packs = zip(*(candidates[key] for key in by_key), strict=True)
        found.update(zip(by_key, _core.select_many(rivals, options, packs), strict=True))
    else:
        for common, members in groups.values():
            pixels = picture.converted(common)
            lists = _core.find_many(pixels, (*members.values(),), options, device)
            found.update(zip(members, lists, strict=True))
    return found if by_key is templates else list(found.values())


def check_is_collection(templates: Any, image_axes: int) -> None:
    is_one_array = getattr(templates, "ndim", 4) <= image_axes
    if is_one_array or _files.is_file(templates) or isinstance(templates, Template):
        raise TypeError(
            "templates must be a list or a dict of templates; ph.find takes a single one"
        )


@overload
def score_map(
    image: ImageLike,
    template: TemplateLike,
    *,
    method: Method = ...,
    mask: ImageLike | None = ...,
    alpha: bool | None = ...,
    dtype: DTypeLike = ...,
    out: ArrayT,
    device: DeviceLike = ...,
) -> ArrayT: ...
@overload
def score_map(
    image: NDArray[Any],
    template: TemplateLike,
    *,
    method: Method = ...,
    mask: ImageLike | None = ...,
    alpha: bool | None = ...,
    dtype: DTypeLike = ...,
    out: None = ...,
    device: DeviceLike = ...,
) -> NDArray[np.floating[Any]]: ...
@overload
def score_map(  # type: ignore[overload-overlap]
    image: ArrayT,
    template: TemplateLike,
    *,
    method: Method = ...,
    mask: ImageLike | None = ...,
    alpha: bool | None = ...,
    dtype: DTypeLike = ...,
    out: None = ...,
    device: DeviceLike = ...,
) -> ArrayT: ...
@overload
def score_map(
    image: ImageLike,
    template: TemplateLike,
    *,
    method: Method = ...,
    mask: ImageLike | None = ...,
    alpha: bool | None = ...,
    dtype: DTypeLike = ...,
    out: None = ...,
    device: DeviceLike = ...,
) -> NDArray[np.floating[Any]]: ...
def score_map(
    image: ImageLike,
    template: TemplateLike,
    *,
    method: Method = DEFAULT_METHOD,
    mask: ImageLike | None = None,
    alpha: bool | None = None,
    dtype: DTypeLike = DEFAULT_DTYPE,
    out: Any = None,
    device: DeviceLike = None,
) -> Any:
    """The score of every position, as an (H-h+1, W-w+1) array in the image's library.

    Args:
        image, template, method, mask, alpha, device: As for `find`.
        dtype: "float32" or "float64".
        out: An array to fill and return, in place of a new one. Its type stands for `dtype`.

    A map on a GPU is ready in the order of the caller's current stream.
    """
    names_nothing = method is DEFAULT_METHOD and mask is None and alpha is None
    named = NO_SETTINGS if names_nothing else Settings(method, mask, alpha)
    image, prepared = _pair(image, template, named)
    if dtype is not DEFAULT_DTYPE:
        name = dtype_name(dtype)
    else:
        name = "float32" if out is None else dtype_name(_core.inspect(out, "out")[0])
    return _core.score_map(image, prepared, name, out, device)
