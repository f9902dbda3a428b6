"""The main job, with nothing but an installed package. usage: check_installed.py HAS_CUDA"""

import sys
from pathlib import Path

import numpy as np
import pyvips
from PIL import Image

import pixhound as ph

package = Path(ph.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert all((package / name).exists() for name in ("py.typed", "_core.pyi", "_core.abi3.so"))
has_cuda = "without CUDA" not in (ph.info().gpu_error or "")
assert has_cuda == (sys.argv[1] == "yes"), ph.info()

image = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
patch = image[50:82, 120:160]
deep = pyvips.Image.new_from_array(image * np.uint16(257), interpretation="rgb16")
deep.write_to_file("image.png")
Image.fromarray(patch).save("patch.bmp")
assert ph.load("image.png").dtype == np.uint16
for hits in (ph.find(image, patch), ph.find("image.png", "patch.bmp")):
    assert [(hit.x, hit.y, hit.score, hit.difference) for hit in hits] == [(120, 50, 1, 0)]
assert ph.score_map(image, ph.Template(patch))[50, 120] == 1
assert ph.draw(image, hits).size == (300, 200)
