"""Draws the sample pictures in this folder. It needs NumPy and Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

FOLDER = Path(__file__).parent
FINE = 4  # shapes are drawn this many times larger, and shrunk for smooth edges
INK, BLUE, WHITE = (40, 44, 56), (38, 110, 220), (255, 255, 255)


def fine(*numbers: float) -> list[float]:
    return [FINE * number for number in numbers]


def draw_icon(kind: str) -> Image.Image:
    icon = Image.new("RGBA", (32 * FINE, 32 * FINE))
    pen = ImageDraw.Draw(icon)
    if kind == "picture":
        pen.rounded_rectangle(
            fine(2, 4, 30, 28), 3 * FINE, fill=(130, 200, 250), outline=INK, width=6
        )
        pen.polygon(fine(4, 26, 12, 13, 18, 21, 22, 17, 28, 26), fill=(30, 130, 70))
        pen.ellipse(fine(20, 8, 26, 14), fill=(255, 210, 60))
    elif kind == "folder":
        pen.rounded_rectangle(fine(2, 5, 15, 14), 2 * FINE, fill=(214, 150, 30))
        pen.rounded_rectangle(fine(2, 9, 30, 27), 2 * FINE, fill=(250, 196, 70))
    elif kind == "text":
        pen.polygon(fine(6, 2, 20, 2, 26, 8, 26, 30, 6, 30), fill=WHITE, outline=INK, width=6)
        for y in (12, 17, 22):
            pen.line(fine(10, y, 22, y), fill=BLUE, width=6)
    else:
        pen.rounded_rectangle(
            fine(2, 4, 30, 28), 3 * FINE, fill=(150, 80, 190), outline=INK, width=6
        )
        pen.polygon(fine(12, 10, 23, 16, 12, 22), fill=WHITE)
    return icon.reduce(FINE)


def draw_screen() -> None:
    """A file manager with six picture icons: one is on a selected tile, and one is larger."""
    screen = Image.new("RGB", (720, 340), (246, 247, 250))
    pen, font = ImageDraw.Draw(screen), ImageFont.load_default(12)
    pen.rectangle((0, 0, 720, 30), fill=INK)
    pen.text((360, 15), "Field notes", WHITE, font, anchor="mm")
    pen.rectangle((0, 31, 130, 340), fill=(226, 230, 238))
    for row, name in enumerate(["Home", "Field notes", "Downloads", "Archive"]):
        pen.text((16, 50 + 26 * row), name, BLUE if row == 1 else INK, font)
    kinds = {"": "folder", ".png": "picture", ".txt": "text", ".mp4": "film"}
    names = (
        "maps tracks heron.png route.txt dawn.mp4 marsh.png kit.txt fox.png weir.mp4 "
        "log.txt ridge.png owl.mp4 tides.txt nests.txt otter.png rain.mp4 todo.txt swifts.mp4"
    )
    for index, name in enumerate(names.split()):
        x, y = 168 + 94 * (index % 6), 64 + 92 * (index // 6)
        is_selected = name == "ridge.png"
        if is_selected:
            pen.rounded_rectangle((x - 24, y - 20, x + 56, y + 58), 6, fill=BLUE)
        icon = draw_icon(kinds[Path(name).suffix])
        screen.paste(icon, (x, y), icon)
        pen.text((x + 16, y + 45), name, WHITE if is_selected else INK, font, anchor="mm")
    large = draw_icon("picture").resize((48, 48), Image.Resampling.BICUBIC)
    screen.paste(large, (41, 256), large)
    pen.text((65, 316), "Preview", INK, font, anchor="mm")
    screen.save(FOLDER / "screen.png", optimize=True)
    draw_icon("picture").save(FOLDER / "icon.png", optimize=True)


def draw_key() -> Image.Image:
    """How much of each pixel the key covers."""
    key = Image.new("L", (96 * FINE, 44 * FINE))
    pen = ImageDraw.Draw(key)
    pen.ellipse(fine(4, 4, 40, 40), fill=255)
    pen.polygon(fine(36, 16, 88, 16, 92, 21, 86, 30, 80, 24, 74, 32, 66, 24, 60, 30, 36, 28), 255)
    pen.ellipse(fine(10, 16, 22, 28), fill=0)
    pen.line(fine(42, 20, 84, 20), fill=130, width=2 * FINE)
    return key


def draw_parts(rng: np.random.Generator) -> None:
    """Nine keys on a belt, at any angle, among three washers."""
    belt = Image.new("L", (520 * FINE, 360 * FINE), 60)
    for index in range(12):
        x, y = np.array([68 + 128 * (index % 4), 64 + 116 * (index // 4)]) + rng.uniform(-9, 9, 2)
        if index in (2, 4, 11):
            ImageDraw.Draw(belt).ellipse(fine(x - 19, y - 19, x + 19, y + 19), None, 205, 9 * FINE)
            continue
        key = draw_key().rotate(rng.uniform(-180, 180), Image.Resampling.BICUBIC, expand=True)
        belt.paste(205, (int(FINE * x) - key.width // 2, int(FINE * y) - key.height // 2), key)
    lit = np.asarray(belt.reduce(FINE)) * np.linspace(1.1, 0.75, 520)
    save_grey("parts.png", lit + rng.normal(0, 2, lit.shape))
    part = 60 + np.asarray(draw_key().reduce(FINE)) / 255 * 145
    save_grey("part.png", part + np.random.default_rng(1).normal(0, 2, part.shape))


def draw_pile(rng: np.random.Generator) -> None:
    """Seven keys in a heap, half in shadow. Two lie face down, and one has a spot of rust."""
    belt = Image.new("L", (300 * FINE, 200 * FINE), 60)
    poses = [(70, 62, 20), (104, 72, -65), (92, 136, 172), (148, 122, 58), (172, 56, 195)]
    for index, (x, y, angle) in enumerate([*poses, (204, 84, 110), (230, 160, -12)]):
        key = draw_key()
        if index == 6:
            ImageDraw.Draw(key).ellipse(fine(27, 24, 31, 28), fill=90)
        if index in (1, 4):
            key = key.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        key = key.rotate(angle, Image.Resampling.BICUBIC, expand=True)
        shade = 170 + 60 * (index % 2)
        belt.paste(shade, (FINE * x - key.width // 2, FINE * y - key.height // 2), key)
    y, x = np.mgrid[:200, :300]
    lit = np.asarray(belt.reduce(FINE)) * (0.7 + 0.3 * np.tanh((x + 0.4 * y - 140) / 4))
    save_grey("pile.png", lit + rng.normal(0, 2, lit.shape))


def draw_valve() -> Image.Image:
    """How much ink each pixel of a check valve's symbol has."""
    valve = Image.new("L", (56 * FINE, 56 * FINE))
    pen = ImageDraw.Draw(valve)
    pen.line(fine(6, 16, 6, 40, 50, 16, 50, 40, 6, 16, 6, 40), 255, 6, "curve")
    pen.line(fine(28, 28, 28, 8, 42, 8), 255, 6, "curve")
    return valve


def draw_plan() -> None:
    """Five valves, turned and mirrored, among pipes that cross three of them."""
    plan = Image.new("L", (420 * FINE, 220 * FINE), 255)
    pen = ImageDraw.Draw(plan)
    places = [(40, 22, 0), (180, 22, 180), (320, 82, 90), (250, 142, 0), (70, 142, 0)]
    for index, (x, y, angle) in enumerate(places):
        valve = draw_valve()
        if index == 3:
            valve = valve.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        plan.paste(0, (FINE * x, FINE * y), valve.rotate(angle))
    pipes = [(10, 50, 46, 50), (90, 50, 186, 50), (230, 50, 348, 50, 348, 88), (10, 170, 76, 170)]
    pipes += [(348, 132, 348, 170, 300, 170), (256, 170, 120, 170)]
    for pipe in [*pipes, (196, 6, 196, 214), (290, 98, 410, 98), (40, 210, 150, 120)]:
        pen.line(fine(*pipe), 0, 6)
    pen.ellipse(fine(126, 72, 166, 112), None, 0, 6)
    pen.text(fine(146, 92), "PI", 0, ImageFont.load_default(16 * FINE), anchor="mm")
    plan.reduce(FINE).save(FOLDER / "plan.png", optimize=True)
    save_grey("valve.png", 255.0 - np.asarray(draw_valve().reduce(FINE)))


def draw_particles(rng: np.random.Generator, side: int = 256) -> None:
    """Two frames of a vortex that moves them by up to about four pixels."""
    before = rng.uniform(-8, side + 8, (2, 2600))
    dx, dy = before - side / 2
    after = before + 0.11 * np.exp(-(dx**2 + dy**2) / 90**2) * np.array([dy, -dx])
    brightness = rng.uniform(90, 220, before.shape[1])
    for name, centres in (("before.png", before), ("after.png", after)):
        columns, rows = np.exp(-((np.arange(side) - centres[..., None]) ** 2) / 2)
        save_grey(name, (rows.T * brightness) @ columns)


def save_grey(name: str, values: np.ndarray) -> None:
    Image.fromarray(values.round().clip(0, 255).astype(np.uint8)).save(FOLDER / name, optimize=True)


if __name__ == "__main__":
    draw_screen()
    draw_parts(np.random.default_rng(1))
    draw_particles(np.random.default_rng(2))
    draw_pile(np.random.default_rng(3))
    draw_plan()
