"""Presses Ctrl-C while the program writes under Wine, which must leave the whole file or none.

usage: interrupt.py PIXHOUND.EXE
"""

import contextlib
import os
import pty
import select
import sys
import tempfile

import numpy as np

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    np.save("large.npy", np.random.default_rng(0).integers(0, 256, (12000, 12000), np.uint8))
    child, terminal = pty.fork()
    if not child:
        os.execlp("wine", "wine", sys.argv[1], "flip", "large.npy", "--axis", "0", "-o", "a.npy")
    is_pressed = False
    while not os.waitpid(child, os.WNOHANG)[0]:
        if not is_pressed and any(name.startswith(".pixhound") for name in os.listdir()):
            is_pressed = os.write(terminal, b"\x03")
        if select.select([terminal], [], [], 0.002)[0]:
            with contextlib.suppress(OSError):  # the program has ended
                os.read(terminal, 4096)
    sizes = {name: os.path.getsize(name) for name in os.listdir()}
    print("too late" if "a.npy" in sizes else "interrupted")
    assert is_pressed or "a.npy" in sizes
    assert sizes.keys() <= {"large.npy", "a.npy"} and len(set(sizes.values())) == 1, sizes
