"""Finding templates on the screen, and waiting for them. It needs mss: `pixhound[screen]`.

Hits and regions are in the coordinates that a mouse library takes: the desktop's, which are points
on a scaled Mac display and pixels elsewhere. Templates are in the pixels of a screenshot.
"""

import contextlib
import math
import operator
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Unpack

import numpy as np

from . import _core
from ._each import as_template
from ._match import prepare_for
from ._options import NO_SETTINGS, sort_keywords
from ._pictures import Picture
from ._results import Hit, Point
from ._template import Template, TemplateLike
from ._types import FindOptions, Region
from ._watch import Watcher

__all__ = ["find", "wait", "wait_gone"]

Order = Literal["rgb", "bgr"]

# The pause between grabs. It grows on large desktops, so that comparing two grabs, at about half a
# nanosecond a pixel, takes well under 2% of the time.
_LEAST_PAUSE_SECONDS = 0.1
_PAUSE_SECONDS_A_PIXEL = 4e-8

_LOWER_IS_BETTER = ("ssd", "ssd_normed", "moments")


def find(
    template: TemplateLike,
    *,
    monitor: int | None = None,
    order: Order | None = None,
    **keywords: Unpack[FindOptions],
) -> list[Hit]:
    """Every copy of the template that is on the screen now, best first.

    Args:
        template: As for `ph.find`.
        monitor: Search only this one, counting from 1. By default, all of them.
        order: "rgb" or "bgr": that of a template that is a colour array.
        **keywords: Those of `ph.find`. `region` may span monitors.

    Raises:
        RuntimeError: If there is no display, or it cannot be grabbed.
    """
    with _open_grabber() as grabber:
        return _Search(grabber, template, monitor, order, keywords).poll()


def wait(
    template: TemplateLike,
    timeout: float | None = 10,
    *,
    monitor: int | None = None,
    order: Order | None = None,
    **keywords: Unpack[FindOptions],
) -> Hit:
    """The best copy of the template, as soon as there is one. The other arguments are `find`'s.

    Raises:
        TimeoutError: After `timeout` seconds, unless that is None. It says what came closest.
    """
    with _open_grabber() as grabber:
        search = _Search(grabber, template, monitor, order, keywords)
        if hits := search.poll_until(bool, timeout):
            return hits[0]
        raise TimeoutError(
            f"the template did not appear within {timeout:g} s: {search.describe_miss()}"
        )


def wait_gone(
    template: TemplateLike,
    timeout: float | None = 10,
    *,
    monitor: int | None = None,
    order: Order | None = None,
    **keywords: Unpack[FindOptions],
) -> None:
    """Returns as soon as there is no copy of the template. The other arguments are `find`'s.

    Raises:
        TimeoutError: After `timeout` seconds, unless that is None. It says where the copy is.
    """
    with _open_grabber() as grabber:
        search = _Search(grabber, template, monitor, order, keywords)
        if hits := search.poll_until(operator.not_, timeout):
            raise TimeoutError(
                f"the template was still at ({hits[0].x}, {hits[0].y}) after {timeout:g} s"
            )


@contextlib.contextmanager
def _open_grabber() -> Iterator[Any]:
    try:
        import mss
    except ImportError:
        raise ImportError("pixhound.screen needs mss: pip install 'pixhound[screen]'") from None
    with contextlib.ExitStack() as stack:
        if sys.platform == "darwin":  # where mss would shrink a scaled display's pixels to points
            import mss.darwin

            stack.callback(setattr, mss.darwin, "IMAGE_OPTIONS", mss.darwin.IMAGE_OPTIONS)
            mss.darwin.IMAGE_OPTIONS &= ~mss.darwin.kCGWindowImageNominalResolution
        try:
            grabber = stack.enter_context(mss.MSS())
        except mss.ScreenShotError as error:
            raise RuntimeError(f"there is no display to search: {error}") from None
        try:
            yield grabber
        except mss.ScreenShotError as error:
            hint = "; Wayland does not allow it" if sys.platform == "linux" else ""
            raise RuntimeError(f"the screen cannot be grabbed ({error}){hint}") from None


def _choose_areas(monitors: list[Any], monitor: int | None, region: Any) -> list[Region]:
    """What the region covers of each monitor. mss lists their union first."""
    listed = monitors[1:] or monitors
    if monitor is not None:
        if not 1 <= operator.index(monitor) <= len(listed):
            raise ValueError(f"monitor must be from 1 to {len(listed)}, not {monitor}")
        listed = [listed[monitor - 1]]
    areas = [(each["left"], each["top"], each["width"], each["height"]) for each in listed]
    if region is not None:
        if len(region) != 4:
            raise ValueError(f"region must be (x, y, width, height), not {region!r}")
        x, y, width, height = map(operator.index, region)
        ends = [
            (max(x, left), max(y, top), min(x + width, left + across), min(y + height, top + down))
            for left, top, across, down in areas
        ]
        areas = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in ends if x1 > x0 and y1 > y0]
        if not areas:
            raise ValueError(f"the region {tuple(region)} holds none of the screen")
    return list(dict.fromkeys(areas))  # mirrored monitors have one area


class _Area:
    """Part of one monitor, with its latest grab and the hits in that."""

    def __init__(self, rect: Region, watcher: Watcher[list[list[Hit]]]) -> None:
        self.rect, self.watcher = rect, watcher
        self.shot: Any = None
        self.hits: list[Hit] = []

    def grab(self, grabber: Any) -> bool:
        """Returns whether anything has changed."""
        last = self.shot
        self.shot = grabber.grab(
            dict(zip(("left", "top", "width", "height"), self.rect, strict=True))
        )
        return last is None or last.size != self.shot.size or last.raw != self.shot.raw

    def picture(self, order: Order | None) -> Picture:
        """The grab as an array in that order, or else as a file, which meets any other."""
        width, height = self.shot.size
        pixels = np.frombuffer(self.shot.raw, np.uint8).reshape(height, width, 4)
        colours = pixels[..., :3] if order == "bgr" else pixels[..., 2::-1]
        return Picture(colours, "the screen", is_file=order is None)

    def on_desktop(self, hit: Hit) -> Hit:
        left, top, width, _ = self.rect
        density = self.shot.size[0] / width

        def place(point: Point) -> Point:
            x, y = ((value + 0.5) / density - 0.5 for value in point)
            return left + x, top + y

        x, y = math.floor(hit.x / density), math.floor(hit.y / density)
        a, b, c, d = map(place, hit.corners)
        return hit._replace(
            x=left + x,
            y=top + y,
            width=math.ceil((hit.x + hit.width) / density) - x,
            height=math.ceil((hit.y + hit.height) / density) - y,
            center=place(hit.center),
            corners=(a, b, c, d),
        )


class _Search:
    """One template on the chosen monitors."""

    def __init__(
        self,
        grabber: Any,
        template: TemplateLike,
        monitor: int | None,
        order: Order | None,
        keywords: Mapping[str, Any],
    ) -> None:
        self._grabber = grabber
        self._keywords: Any = {**keywords, "region": None}
        self._template = as_template(template, sort_keywords(keywords)[0])
        self._order = _check_order(self._template, order)
        self._areas = [
            _Area(rect, Watcher([self._template], **self._keywords))
            for rect in _choose_areas(grabber.monitors, monitor, keywords.get("region"))
        ]

    def _drop_slivers(self) -> None:
        """A region may just touch a second monitor. If all areas are small, the search says so."""
        template = self._template
        least_scale = template.scale[0] if template.scale else 1
        width, height = template.width * least_scale, template.height * least_scale
        large = [a for a in self._areas if a.shot.size[0] >= width and a.shot.size[1] >= height]
        self._areas = large or self._areas

    def _rank(self, hit: Hit) -> float:
        return hit.score if self._template.method in _LOWER_IS_BETTER else -hit.score

    def poll(self) -> list[Hit]:
        changed = [area for area in self._areas if area.grab(self._grabber)]
        self._drop_slivers()
        for area in self._areas:
            if area in changed:
                (hits,) = area.watcher._update(area.picture(self._order))
                area.hits = list(map(area.on_desktop, hits))
        hits = sorted((hit for area in self._areas for hit in area.hits), key=self._rank)
        return hits[: self._keywords.get("limit")]

    def poll_until(self, is_done: Callable[[list[Hit]], bool], timeout: float | None) -> list[Hit]:
        """The hits of the last poll, which comes when the time is up if not before."""
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be 0 or more seconds, or None, not {timeout}")
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            hits = self.poll()
            left = deadline - time.monotonic()
            if is_done(hits) or left <= 0:
                return hits
            pixels = sum(math.prod(area.shot.size) for area in self._areas)
            time.sleep(min(left, max(_LEAST_PAUSE_SECONDS, _PAUSE_SECONDS_A_PIXEL * pixels)))

    def describe_miss(self) -> str:
        """For the area where the template comes closest."""
        _, options, device = sort_keywords(self._keywords)
        _, loose, _ = sort_keywords({"overhang": self._keywords.get("overhang")})
        misses = []
        for area in self._areas:
            picture = area.picture(self._order)
            common, prepared = prepare_for(picture, self._template, NO_SETTINGS)
            pixels = picture.converted(common)
            closest = _core.best(pixels, prepared, loose, device)
            text = _core.describe_miss(pixels, prepared, options, device)
            if area.rect[:2] != (0, 0) or area.rect[2] != area.shot.size[0]:
                text += f" (in pixels from {area.rect[:2]} on the desktop)"
            misses.append((self._rank(closest) if closest else math.inf, text))
        return min(misses)[1]


def _check_order(template: Template, order: Order | None) -> Order | None:
    """The order that the grab must have for a colour array; None for any other template."""
    if order not in (None, "rgb", "bgr"):
        raise ValueError(f'order must be "rgb" or "bgr", not {order!r}')
    if template._picture.is_file or template._picture.channels == 1:
        return None
    if order is None:
        raise ValueError(
            'the template is a colour array, whose channel order is unknown: give order="rgb" or '
            'order="bgr", or the path of its file'
        )
    return order
