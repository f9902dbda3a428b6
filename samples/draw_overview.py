"""Draws docs/overview.png, the README's picture. It needs pixhound on the path, and Pillow."""

import subprocess
import tempfile
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).parent
HEIGHT, GAP = 256, 6
COMMANDS = [
    "find icon.png screen.png",
    "find part.png pile.png --method shape --angle -180:180 --mirror",
    "track before.png after.png --show vorticity",
]


def draw_panel(command: str) -> Image.Image:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.png"
        words = ["pixhound", *command.split(), "--draw", str(path)]
        subprocess.run(words, cwd=FOLDER, check=True, capture_output=True)
        panel = Image.open(path).convert("RGB")
    return panel.resize((panel.width * HEIGHT // panel.height, HEIGHT), Image.Resampling.LANCZOS)


if __name__ == "__main__":
    panels = [draw_panel(command) for command in COMMANDS]
    overview = Image.new("RGB", (sum(p.width + GAP for p in panels) - GAP, HEIGHT), "white")
    left = 0
    for panel in panels:
        overview.paste(panel, (left, 0))
        left += panel.width + GAP
    overview.save(FOLDER.parent / "docs/overview.png", optimize=True)
