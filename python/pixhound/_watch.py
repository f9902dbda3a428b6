"""Searching one frame after another at the cost of what changed."""

import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, Unpack, overload

from . import _core
from ._each import as_template, widen_halves
from ._match import check_is_collection
from ._options import sort_keywords
from ._pictures import Picture, common_form
from ._results import Hit
from ._template import TemplateLike
from ._types import FindOptions, Form, ImageLike

if TYPE_CHECKING:
    from ._core import _Prepared, _Watcher

Key = TypeVar("Key")
Result = TypeVar("Result")


class _Group(NamedTuple):
    """The templates that need the frame in one form."""

    common: Form | None
    indices: list[int]
    prepared: "tuple[_Prepared, ...]"
    watcher: "_Watcher"


class Watcher(Generic[Result]):
    """`find_many` for a live screen or a video, which searches only where the frame has changed.

    It holds a copy of the last frame, on the device that searches it.

    Args:
        templates: A list or a dict of templates.
        **keywords: Those of `find`.
    """

    @overload
    def __init__(
        self: "Watcher[dict[Key, list[Hit]]]",
        templates: Mapping[Key, TemplateLike],
        **keywords: Unpack[FindOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Watcher[list[list[Hit]]]",
        templates: Iterable[TemplateLike],
        **keywords: Unpack[FindOptions],
    ) -> None: ...
    def __init__(self, templates: Any, **keywords: Unpack[FindOptions]) -> None:
        named, self._options, self._device = sort_keywords(keywords)
        check_is_collection(templates, 3)
        by_key = templates if isinstance(templates, Mapping) else dict(enumerate(templates))
        self._keys, self._gives_dict = list(by_key), by_key is templates
        self._competes = bool(keywords.get("compete"))
        self._templates = []
        for key, template in by_key.items():
            try:
                self._templates.append(as_template(template, named))
            except (ValueError, TypeError) as error:
                error.add_note(f"in template {key!r}")
                raise
        # This refuses bad options now, and not at the first frame.
        _core.create_watcher(tuple(template._own for template in self._templates), self._options)
        self._lock = threading.Lock()
        self._groups: list[_Group] = []
        self._grouped_for: object = None
        self._last: list[list[Hit]] | None = None

    def update(self, frame: ImageLike) -> Result:
        """Exactly what `find_many` gives for this frame.

        The frame may differ from the last in size or type, or be the same buffer drawn over.
        """
        return self._update(Picture.read(widen_halves(frame), "the image"))

    def _update(self, picture: Picture) -> Result:
        with self._lock:
            last, self._last = self._last, None  # a failure leaves nothing to give again
            if self._regroup(picture):
                last = None
            self._last = self._search(picture, last)
            lists = list(map(list.copy, self._last))
        found: Any = dict(zip(self._keys, lists, strict=True)) if self._gives_dict else lists
        return found  # type: ignore[no-any-return]

    def _regroup(self, picture: Picture) -> bool:
        """Sorts the templates by the form that they need, unless the last frame was like this."""
        kind = (
            picture.dtype,
            picture.channels,
            picture.is_file,
            picture.last_channel,
            picture.is_turned,
            picture.may_need_turning,
        )
        follows_values = picture.form_depends_on_values and any(g.common for g in self._groups)
        if kind == self._grouped_for and not follows_values:
            return False
        forms: dict[object, tuple[Form | None, dict[int, _Prepared]]] = {}
        for index, template in enumerate(self._templates):
            try:
                common = common_form(picture, template._picture, template._settings.alpha)
                prepared = template._prepare(common)
            except (ValueError, TypeError) as error:
                error.add_note(f"in template {self._keys[index]!r}")
                raise
            forms.setdefault(picture.conversion_key(common), (common, {}))[1][index] = prepared
        known = {group.prepared: group.watcher for group in self._groups}
        groups = []
        for common, members in forms.values():
            own = tuple(members.values())
            watcher = known.pop(own, None) or _core.create_watcher(own, self._options)
            groups.append(_Group(common, list(members), own, watcher))
        self._groups, self._grouped_for = groups, kind
        return True

    def _search(self, picture: Picture, last: list[list[Hit]] | None) -> list[list[Hit]]:
        if len(self._groups) == 1:
            common, _, _, watcher = self._groups[0]
            return _core.update_watcher(watcher, picture.converted(common), self._device, last)
        found: dict[int, list[Hit]] = {}
        rivals = {}
        for common, indices, prepared, watcher in self._groups:
            lists = _core.update_watcher(watcher, picture.converted(common), self._device, None)
            found.update(zip(indices, lists, strict=True))
            for place, index in enumerate(indices if self._competes else ()):
                rivals[index] = prepared[place], _core.watcher_candidates(watcher, place)
        if rivals:
            templates, packs = zip(*(rivals[index] for index in sorted(rivals)), strict=True)
            return _core.select_many(templates, self._options, packs)
        return [found[index] for index in sorted(found)]


Watcher.__module__ = "pixhound"
