"""pixhound.screen and pyscreeze's calls: on a stand-in desktop, and with a real browser on Xvfb."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import mss
import numpy as np
import pytest
from mss.screenshot import ScreenShot, Size
from PIL import Image

import pixhound as ph
from pixhound import compat

# ---- A stand-in desktop ----


class Desktop(contextlib.nullcontext):
    """A plain monitor, and to its left one with two pixels to a point."""

    def __init__(self, rng):
        super().__init__(self)
        rects = (-100, -20, 300, 120), (0, 0, 200, 100), (-100, -20, 100, 80)
        keys = "left", "top", "width", "height"
        self.monitors = [dict(zip(keys, rect, strict=True)) for rect in rects]
        self.plain = rng.integers(0, 256, (100, 200, 3), np.uint8)
        self.dense = rng.integers(0, 256, (160, 200, 3), np.uint8)
        self.grabs, self.events = 0, {}

    def grab(self, area):
        self.grabs += 1
        self.events.pop(self.grabs, lambda: None)()
        x, y, width, height = area.values()
        if x < 0:
            rgb = self.dense[2 * (y + 20) :, 2 * (x + 100) :][: 2 * height, : 2 * width]
        else:
            rgb = self.plain[y : y + height, x : x + width]
        pixels = np.dstack([rgb[..., ::-1], np.zeros_like(rgb[..., 0])])
        return ScreenShot(bytearray(pixels.tobytes()), area, size=Size(*rgb.shape[1::-1]))


@pytest.fixture
def desktop(rng, monkeypatch):
    made = Desktop(rng)
    monkeypatch.setattr(mss, "MSS", lambda: made)
    return made


@pytest.fixture
def button(rng):
    return rng.integers(0, 256, (16, 24, 3), np.uint8)


def boxes(hits):
    return sorted(hit[:4] for hit in hits)


def test_hits_are_where_a_mouse_would_go(desktop, button):
    desktop.plain[30:46, 50:74] = desktop.dense[60:76, 40:64] = button
    file = Image.fromarray(button)
    hits = ph.screen.find(file)
    assert boxes(hits) == [(-80, 10, 12, 8), (50, 30, 24, 16)]
    assert sorted(hit.center for hit in hits) == [(-74.5, 13.5), (61.5, 37.5)]
    assert min(hits).corners[0] == (-80.5, 9.5)
    assert len(ph.screen.find(file, limit=1)) == 1
    assert boxes(ph.screen.find(file, monitor=1)) == [(50, 30, 24, 16)]
    assert boxes(ph.screen.find(file, region=(-85, 5, 87, 50))) == [(-80, 10, 12, 8)]
    for template, order in (
        (button, "rgb"),
        (button[..., ::-1], "bgr"),
        (ph.load(file, order="grey"), None),
        (ph.Template(file), None),
    ):
        assert boxes(ph.screen.find(template, order=order)) == boxes(hits)


def test_waits_end_when_the_screen_changes(desktop, button):
    place = desktop.plain[30:46, 50:74]
    desktop.events = {2: lambda: np.copyto(place, button), 4: lambda: place.fill(0)}
    assert ph.screen.wait(button, None, monitor=1, order="rgb")[:2] == (50, 30)
    ph.screen.wait_gone(button, monitor=1, order="rgb")
    assert desktop.grabs == 4


def test_timeouts_say_what_is_there(desktop, button):
    desktop.plain[30:46, 50:74] = button
    with pytest.raises(TimeoutError, match=r"still at \(50, 30\) after 0 s"):
        ph.screen.wait_gone(button, 0, order="rgb")
    desktop.plain[30:46, 50:62] = 0
    with pytest.raises(TimeoutError, match=r"within 0\.01 s: .*50, 30"):
        ph.screen.wait(button, 0.01, order="rgb")


def test_bad_arguments_are_named(desktop, button):
    for keywords, words in (
        ({"order": None}, "channel order"),
        ({"monitor": 3}, "from 1 to 2"),
        ({"region": (500, 0, 50, 50)}, "none of the screen"),
        ({"region": (0, 0, 5, 5)}, "larger than"),
        ({"timeout": -1}, "timeout"),
    ):
        with pytest.raises(ValueError, match=words):
            ph.screen.wait(button, **{"order": "rgb", **keywords})


def test_missing_mss_is_named(button, monkeypatch):
    monkeypatch.setitem(sys.modules, "mss", None)
    with pytest.raises(ImportError, match=r"pixhound\[screen\]"):
        ph.screen.find(button, order="rgb")


@pytest.mark.linux
def test_missing_display_is_named(button, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(RuntimeError, match="no display"):
        ph.screen.find(button, order="rgb")


# ---- pyscreeze's calls ----


def test_locate_means_equal_pixels(desktop, button, tmp_path):
    haystack = desktop.plain
    haystack[50:66, 10:34] = haystack[5:21, 100:124] = haystack[70:86, 150:174] = button
    haystack[5, 100, 0] ^= 1
    Image.fromarray(button).convert("RGBA").save(tmp_path / "needle.png")
    for needle in (str(tmp_path / "needle.png"), Image.fromarray(button), button[..., ::-1]):
        for image in (Image.fromarray(haystack), haystack[..., ::-1]):
            assert list(compat.locateAll(needle, image)) == [(10, 50, 24, 16), (150, 70, 24, 16)]
            assert compat.locate(needle, image, confidence=0.9).top == 5
            assert compat.locate(needle, image, region=(40, 30, 160, 70)).left == 150
    assert compat.locateCenterOnScreen(needle) == compat.Point(22, 58)
    assert [box.top for box in compat.locateAllOnScreen(needle, confidence=0.9)] == [5, 50, 70]


def test_overlapping_copies_are_all_located():
    haystack = np.zeros((6, 7), np.uint8)
    every = [(x, y, 3, 2) for y in range(5) for x in range(5)]
    assert list(compat.locateAll(haystack[:2, :3], haystack)) == every
    assert list(compat.locateAll(haystack[:2, :3], haystack, limit=7)) == every[:7]


def test_a_miss_raises_as_in_pyscreeze(desktop, button):
    none = compat.locateAll(button, desktop.plain)
    for call in (lambda: next(none), lambda: compat.locateOnScreen(button)):
        with pytest.raises(compat.ImageNotFoundException):
            call()
    desktop.events = {desktop.grabs + 3: lambda: np.copyto(desktop.plain[:16, :24], button)}
    assert compat.locateOnScreen(button[..., ::-1], minSearchTime=60) == (0, 0, 24, 16)


# ---- A real browser ----

# A click on Save hides it, and one elsewhere brings it back a little later, in another place.
PAGE = """<body style="margin: 0">
<style>
  div, button { position: absolute; width: 90px; height: 32px; border: 0 }
  button { background: #1a66d0; color: white; font: 16px sans-serif; outline: none }
</style>
<div style="background: #f0f"></div>
<button style="left: 100px; top: 100px" id="save">Save</button>
<button style="left: 200px; top: 100px">Sane</button>
<script>
  onclick = event => event.target == save ? save.hidden = true : setTimeout(() => {
    save.style.cssText = "left: 310px; top: 180px";
    save.hidden = false;
  }, 300);
</script>"""


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@pytest.fixture
def browser(tmp_path, monkeypatch):
    if not all(map(shutil.which, ("Xvfb", "chromium", "xdotool"))):
        pytest.skip("needs `scripts/setup desktop`")
    (tmp_path / "page.html").write_text(PAGE)
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "640x480x24"]
    command = [
        "chromium",
        "--no-sandbox",  # which root cannot have
        "--test-type",  # or a bar would warn of these flags
        "--no-first-run",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-position=0,0",
        "--window-size=640,480",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--app={(tmp_path / 'page.html').as_uri()}",
    ]
    with running(server, stdout=subprocess.PIPE, text=True) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{int(xvfb.stdout.readline())}")
        with running(command, stderr=subprocess.DEVNULL):
            yield


def click(x, y):
    subprocess.run(["xdotool", "mousemove", str(round(x)), str(round(y)), "click", "1"], check=True)


@pytest.mark.linux
def test_a_button_appears_is_clicked_and_goes(browser, tmp_path):
    origin = ph.screen.wait(Image.new("RGB", (90, 32), "#f0f"), timeout=120)
    save = tmp_path / "save.png"
    with mss.MSS() as grabber:
        shot = grabber.grab((origin.x + 98, origin.y + 98, origin.x + 192, origin.y + 134))
    Image.frombytes("RGB", shot.size, shot.rgb).save(save)

    (hit,) = ph.screen.find(save)
    assert compat.locateOnScreen(save) == hit[:4]
    click(*hit.center)
    ph.screen.wait_gone(save, timeout=60)
    with pytest.raises(TimeoutError, match=f"{hit.x + 100}, {hit.y}"):
        ph.screen.wait(save, timeout=0)

    click(*origin.center)
    moved = ph.screen.wait(save, timeout=60)
    assert (moved.x - hit.x, moved.y - hit.y) == (210, 80)
    click(*moved.center)
    ph.screen.wait_gone(save, timeout=60)
