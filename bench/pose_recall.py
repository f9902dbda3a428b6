"""How many of the turned and scaled copies that a brute-force sweep finds does `find` report?

The sweep shares nothing with pixhound. It warps the template with OpenCV, in steps that move its
corners by 1.5 pixels, scores every position of every pose, and polishes each peak.
"""

import argparse
import collections
import itertools
import sys

import cv2
import numpy as np
import scipy.fft
from numpy.typing import NDArray

import pixhound as ph

from .pose_scenes import Pose, Scene, half_extent, make_scene, posed

THRESHOLD = 0.8
MARGIN = 0.05
OVERLAP = 0.3
REQUIRED = 0.995
CORNER_STEP = 1.5
WHOLLY_COVERED = 0.97
WORTH_POLISHING = 0.6

Copy = tuple[float, Pose]


def score_at(scene: Scene, pose: Pose) -> float:
    """The zncc of the template at a pose; -1 if it leaves the image."""
    reach = np.array(half_extent(scene.template, *pose[2:]))
    low, high = np.array(pose[:2]) - reach + 0.5, np.array(pose[:2]) + reach + 0.5
    if (low < -0.5).any() or (high > np.array(scene.image.shape[::-1]) + 0.5).any():
        return -1
    left, top = np.maximum(low, 0).astype(int)
    window = scene.image[top : int(high[1]) + 1, left : int(high[0]) + 1]
    local = (pose[0] - left, pose[1] - top, pose[2], pose[3])
    values, cover = posed(scene.template, scene.mask, local, window.shape)
    w, t = (pixels[cover >= WHOLLY_COVERED] for pixels in (window, values))
    w, t = w - w.mean(), t - t.mean()
    return float(w @ t / (np.sqrt((w @ w) * (t @ t)) + 1e-9))


def corner_radius(scene: Scene) -> float:
    return float(np.hypot(*scene.template.shape)) / 2


def steps(low: float, high: float, longest: float) -> list[float]:
    return [*np.linspace(low, high, int(np.ceil((high - low) / longest)) + 1)]


def sweep(scene: Scene) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The best score with the template's centre on each pixel, and its angle and scale."""
    shape = scene.image.shape
    centred = scene.image - scene.image.mean()
    plain, squared = scipy.fft.rfft2([centred, centred**2])
    best, poses = np.full(shape, -1, np.float32), np.zeros((*shape, 2))
    for scale in steps(*scene.scale, CORNER_STEP / corner_radius(scene)):
        for angle in steps(*scene.angle, np.degrees(CORNER_STEP / corner_radius(scene) / scale)):
            x, y = (int(reach) for reach in half_extent(scene.template, angle, scale))
            box = (2 * y + 1, 2 * x + 1)
            values, cover = posed(scene.template, scene.mask, (x, y, angle, scale), box)
            mask = (cover >= WHOLLY_COVERED).astype(np.float32)
            weights = mask * (values - values[mask > 0].mean())
            of_weights, of_mask = scipy.fft.rfft2([weights, mask], shape).conj()
            products = [plain * of_weights, plain * of_mask, squared * of_mask]
            cross, sums, squares = np.roll(scipy.fft.irfft2(products, shape), (y, x), (1, 2))
            variance = np.maximum(squares - sums**2 / mask.sum(), mask.sum() / 2)
            scores = cross / np.sqrt(variance * np.square(weights).sum() + 1e-9)
            is_better = np.zeros(shape, bool)
            inside = np.s_[y - 1 : shape[0] - y + 1, x - 1 : shape[1] - x + 1]
            is_better[inside] = scores[inside] > best[inside]
            best[is_better], poses[is_better] = scores[is_better], (angle, scale)
    return best, poses


def polish(scene: Scene, pose: Pose) -> Copy:
    """A compass search, down to a sixteenth of a pixel."""
    units = np.diag([1, 1, np.degrees(1 / corner_radius(scene)), 1 / corner_radius(scene)])
    turns = 180 if scene.angle[1] - scene.angle[0] >= 360 else 0
    low = (-np.inf, -np.inf, scene.angle[0] - turns, scene.scale[0])
    high = (np.inf, np.inf, scene.angle[1] + turns, scene.scale[1])
    best, step = (score_at(scene, pose), pose), 1.0
    while step >= 1 / 16:
        before = best
        for unit, sign in itertools.product(units, (1, -1)):
            x, y, angle, scale = np.clip(best[1] + sign * step * unit, low, high)
            if (x, y, angle, scale) != best[1]:
                best = max(best, (score_at(scene, (x, y, angle, scale)), (x, y, angle, scale)))
        step /= 2 if best[0] <= before[0] else 1
    return best


def overlap(scene: Scene, a: Pose, b: Pose) -> float:
    height, width = scene.template.shape
    boxes = [((x, y), (width * scale, height * scale), -angle) for x, y, angle, scale in (a, b)]
    shared, _ = cv2.intersectConvexConvex(cv2.boxPoints(boxes[0]), cv2.boxPoints(boxes[1]))
    return float(shared / (width * height * (a[3] ** 2 + b[3] ** 2) - shared))


def true_copies(scene: Scene) -> list[Copy]:
    """What a perfect search would report at THRESHOLD + MARGIN."""
    best, poses = sweep(scene)
    is_peak = (best >= WORTH_POLISHING) & (best == cv2.dilate(best, np.ones((5, 5), np.uint8)))
    peaks = [
        polish(scene, (float(x), float(y), poses[y, x, 0], poses[y, x, 1]))
        for y, x in np.argwhere(is_peak)
    ]
    kept: list[Copy] = []
    for score, pose in sorted(peaks, reverse=True):
        if score >= THRESHOLD + MARGIN and all(overlap(scene, pose, k) <= OVERLAP for _, k in kept):
            kept.append((score, pose))
    return kept


def answers(scene: Scene, copy: Copy, hit: ph.Hit) -> bool:
    """The hit is within 2 pixels at the corners, or overlaps the copy and is as good."""
    score, (x, y, angle, scale) = copy
    pose = (*hit.center, hit.angle, hit.scale)
    turn = abs(scale * np.exp(1j * np.radians(angle - hit.angle)) - hit.scale)
    if np.hypot(pose[0] - x, pose[1] - y) + turn * corner_radius(scene) <= 2:
        return True
    return (
        overlap(scene, copy[1], pose) > OVERLAP
        and max(hit.score, score_at(scene, pose)) >= score - 0.01
    )


def missed(scene: Scene, copies: list[Copy], device: str) -> list[Copy]:
    hits = ph.find(
        scene.image.astype(np.uint8),
        scene.template.astype(np.uint8),
        mask=scene.mask,
        angle=scene.angle,
        scale=scene.scale,
        threshold=THRESHOLD,
        overlap=OVERLAP,
        device=device,
    )
    return [copy for copy in copies if not any(answers(scene, copy, hit) for hit in hits)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first scene")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    totals: collections.Counter[str] = collections.Counter()
    found: collections.Counter[str] = collections.Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.scenes):
        scene = make_scene(seed)
        copies = true_copies(scene)
        lost = missed(scene, copies, arguments.device)
        for score, pose in lost:
            print(f"scene {seed} ({scene.kind}): missed {score:.3f} at {np.round(pose, 2)}")
        totals[scene.kind] += len(copies)
        found[scene.kind] += len(copies) - len(lost)
    for kind, total in totals.items():
        print(f"{kind:10}{found[kind]:6} of {total}")
    recall = found.total() / totals.total()
    print(f"{'all':10}{found.total():6} of {totals.total()}: {recall:.2%}")
    return int(recall < REQUIRED)


if __name__ == "__main__":
    sys.exit(main())
