"""Pages of widgets for bench.copies, drawn in several styles and states with known boxes."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Pixels = NDArray[np.uint8]
Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]

WIDTH, HEIGHT = 640, 250
SAMPLES = 6  # each way, for a pixel; a multiple of three for subpixel antialiasing
WORDS = ("Save", "Save As", "Open", "Close", "Next", "Back", "Undo", "Redo", "Stop", "Start")
LIGHTS = ((220, 40, 50), (40, 160, 70), (245, 165, 0), (130, 130, 130), (70, 110, 225))
# Those that are not installed are left out. Debian has them in fonts-dejavu-core, fonts-liberation,
# fonts-cantarell and fonts-noto-core.
FONTS = (
    "DejaVuSerif.ttf",
    "LiberationMono-Regular.ttf",
    "Cantarell-Regular.otf",
    "NotoSerif-Regular.ttf",
    "LiberationSans-Bold.ttf",
)


@dataclasses.dataclass(frozen=True)
class Style:
    name: str
    ground: Colour = (244, 244, 246)
    ink: Colour = (25, 25, 28)
    fill: Colour = (30, 110, 220)
    is_subpixel: bool = False
    has_gradients: bool = False
    veil: float = 1  # the opacity of a panel over blotches
    outline: int = 0  # of lettering


STYLES = (
    Style("flat"),
    Style("subpixel antialiasing", is_subpixel=True),
    Style("dark", (32, 33, 38), (222, 224, 230), (70, 74, 86)),
    Style("gradients", (225, 228, 235), fill=(60, 140, 90), has_gradients=True),
    Style("translucent panel", (240, 240, 245), veil=0.8),
    Style("game art", (40, 30, 20), (255, 225, 120), (150, 70, 30), False, True, 0.35, 1),
)


@dataclasses.dataclass(frozen=True)
class Page:
    style: Style
    font: str | None
    size: int
    seed: int

    def draw(
        self, scale: float = 1, shift: float = 0, hover: float = 1, opacity: float = 1
    ) -> tuple[Pixels, dict[str, Box]]:
        """`hover` scales the buttons' fill, and `opacity` greys out every widget."""
        zoom = SAMPLES * scale
        size = (round(WIDTH * zoom), round(HEIGHT * zoom))
        layer = Image.new("RGBA", size, (*self.style.ink, 0))
        boxes = dict(self._lay_out(layer, zoom, shift, hover))
        layer.putalpha(layer.getchannel("A").point(lambda alpha: alpha * opacity))
        picture = self._ground(size)
        picture.paste(layer, mask=layer)
        shrunk = self._shrink(np.asarray(picture), (round(WIDTH * scale), round(HEIGHT * scale)))
        return shrunk, {
            name: (x / SAMPLES, y / SAMPLES, right / SAMPLES, bottom / SAMPLES)
            for name, (x, y, right, bottom) in boxes.items()
        }

    def _ground(self, size: tuple[int, int]) -> Image.Image:
        blotches = np.random.default_rng(self.seed).integers(0, 256, (10, 26, 3))
        mixed = self.style.veil * np.array(self.style.ground) + (1 - self.style.veil) * blotches
        mixed = mixed * np.linspace(1, 0.8 if self.style.has_gradients else 1, 10)[:, None, None]
        return Image.fromarray(cv2.resize(mixed.astype(np.uint8), size))

    def _shrink(self, fine: Pixels, size: tuple[int, int]) -> Pixels:
        if not self.style.is_subpixel:
            return np.asarray(cv2.resize(fine, size, interpolation=cv2.INTER_AREA), np.uint8)
        thirds = cv2.resize(fine, (3 * size[0], size[1]), interpolation=cv2.INTER_AREA)
        thirds = cv2.blur(thirds, (3, 1))
        return np.dstack([thirds[:, channel::3, channel] for channel in range(3)]).astype(np.uint8)

    def _lay_out(
        self, layer: Image.Image, zoom: float, shift: float, hover: float
    ) -> Iterator[tuple[str, Box]]:
        style, pen, rng = self.style, ImageDraw.Draw(layer), np.random.default_rng(self.seed)
        font = load_font(self.font, self.size * zoom)

        def snap(*places: float) -> list[int]:
            return [round(place * zoom / SAMPLES) * SAMPLES for place in places]

        def write(text: str, x: float, y: float, ink: Colour, anchor: str) -> Box:
            place, edge = (x * zoom, snap(y)[0]), round(style.outline * zoom)
            pen.text(place, text, ink, font, anchor, stroke_width=edge, stroke_fill="black")
            return pen.textbbox(place, text, font, anchor, stroke_width=edge)

        for i, word in enumerate(WORDS):
            x, y = 12 + shift + 120 * (i % 5), 10 + 42 * (i // 5)
            left, top, right, bottom = snap(x, y, x + 100, y + 32)
            shades = np.linspace(1.25, 0.8, bottom - top) if style.has_gradients else np.ones(1)
            column = (shades[:, None, None] * style.fill * hover).clip(0, 255).astype(np.uint8)
            shape = Image.new("L", (right - left, bottom - top))
            ImageDraw.Draw(shape).rounded_rectangle((0, 0, *shape.size), 5 * zoom, 255)
            layer.paste(Image.fromarray(column).resize(shape.size), (left, top), shape)
            write(word, x + 50, y + 21, style.ink if style.outline else (255, 255, 255), "ms")
            yield f"button {word}", (left, top, right, bottom)
        for i in range(10):
            x, y = 12 + shift + 120.3 * (i % 5), 114 + 26 * (i // 5)
            yield f"label {i}", write(f"log_0{i}.txt", x, y, style.ink, "ls")
        for i, price in enumerate(rng.choice(range(10, 100), 8, replace=False)):
            text = f"${price // 10}.{price % 10}5"
            yield f"price {price}", write(text, 12 + shift + 75.6 * i, 172, style.ink, "ls")
        for i in range(2):
            x = 12 + shift + 150 * i
            left, top, right, bottom = snap(x, 195, x + 14, 209)
            pen.rectangle((left, top, right - 1, bottom - 1), None, style.ink, snap(1)[0])
            tick = [(left + u * zoom, top + v * zoom) for u, v in ((3, 7), (6, 10), (11, 3))]
            if i:
                pen.line(tick, style.ink, round(2 * zoom))
            label = write("Keep me", x + 20, 207, style.ink, "ls")
            yield f"box {i}", (left, min(top, label[1]), label[2], max(bottom, label[3]))
        for i, colour in enumerate(LIGHTS):
            x = 330 + shift + 40 * i
            left, top, right, bottom = snap(x, 195, x + 14, 209)
            pen.ellipse((left, top, right - 1, bottom - 1), colour)
            yield f"light {i}", (left, top, right, bottom)


def draw_hairlines(
    rng: np.random.Generator, contrast: int, shift: float
) -> tuple[Pixels, Pixels, Box]:
    """A figure of hairlines beside twelve that differ from it in one line, the same moved to the
    right, and the figure's box. The lines are the sides of four squares."""
    side, pitch = int(rng.integers(7, 15)), 48
    lines = [(side * a, side * b, side * a + side, side * b) for a in range(2) for b in range(3)]
    lines += [(y, x, bottom, right) for x, y, right, bottom in lines]
    chosen = set(rng.choice(len(lines), rng.integers(3, 9), replace=False))
    cover = np.zeros((pitch, pitch * (len(lines) + 1)))
    for place, figure in enumerate([chosen, *(chosen ^ {i} for i in range(len(lines)))]):
        for x, y, right, bottom in (lines[i] for i in figure):
            cover[10 + y : 11 + bottom, pitch * place + 10 + x : pitch * place + 11 + right] = 1
    moved = (1 - shift) * cover + shift * np.roll(cover, 1, 1)
    ground, ink = (250, -contrast) if rng.integers(2) else (30, contrast)
    still, moved = (np.dstack([ground + ink * a] * 3).round() for a in (cover, moved))
    return still.astype(np.uint8), moved.astype(np.uint8), (9, 9, 12 + 2 * side, 12 + 2 * side)


def load_font(name: str | None, size: float) -> ImageFont.FreeTypeFont:
    """None is the font that comes with Pillow."""
    font = ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


def installed_fonts() -> list[str | None]:
    fonts: list[str | None] = [None]
    for name in FONTS:
        try:
            load_font(name, 10)
        except OSError:
            continue
        fonts.append(name)
    return fonts


def through_jpeg(picture: Pixels, quality: int) -> Pixels:
    encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)


def through_video(picture: Pixels) -> Pixels:
    """As a stream of three quarters the size shows it."""
    small = cv2.resize(picture, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
    coded = through_jpeg(np.asarray(small, np.uint8), 80)
    return np.asarray(
        cv2.resize(coded, picture.shape[1::-1], None, 0, 0, cv2.INTER_CUBIC), np.uint8
    )
