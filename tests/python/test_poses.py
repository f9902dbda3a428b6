"""That poses are translated faithfully. The C tests hold their accuracy."""

import pickle

import cv2
import numpy as np
import pytest

import pixhound as ph


@pytest.fixture
def ground(rng):
    smooth = cv2.GaussianBlur(rng.normal(size=(140, 180)), None, 1.6)
    return np.clip(128 + 35 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def test_a_turned_and_resized_copy(ground):
    patch, centre = ground[46:94, 66:114], (89.5, 69.5)
    image = cv2.warpAffine(ground, cv2.getRotationMatrix2D(centre, 25, 1.2), (180, 140))
    ranges = {"angle": (0, 40), "scale": [0.9, 1.4]}
    (hit,) = ph.find(image, patch, **ranges)
    assert hit.angle == pytest.approx(25, abs=0.2) and hit.scale == pytest.approx(1.2, abs=0.01)
    assert hit.center == pytest.approx(centre, abs=0.1)

    template = pickle.loads(pickle.dumps(ph.Template(patch, **ranges)))
    assert (template.angle, template.scale) == ((0, 40), (0.9, 1.4))
    assert ph.find(image, template, **ranges) == ph.find_many(image, [template])[0] == [hit]
    with pytest.raises(ValueError, match="no single score map"):
        ph.score_map(image, template)
    with pytest.raises(ValueError, match="angle"):
        ph.find(image, patch, angle=(np.nan, 5))


@pytest.mark.parametrize("options", [{"angle": (-180, 180)}, {"subpixel": True}], ids=str)
def test_poses_across_dask_chunks(ground, options):
    da = pytest.importorskip("dask.array")
    mosaic = np.block([[ground, np.rot90(ground, 2)], [ground, ground]])
    want = ph.find(mosaic, ground[80:112, 70:106], **options)
    assert len(want) == (4 if "angle" in options else 3)
    assert ph.dask.find(da.from_array(mosaic, 90), ground[80:112, 70:106], **options) == want


def test_subpixel(ground):
    moved = cv2.warpAffine(ground, np.array([[1, 0, 0.25], [0, 1, -0.375]]), (180, 140))
    hit = ph.best(moved, ground[40:80, 60:100], subpixel=True)
    assert hit.center == pytest.approx((79.75, 59.125), abs=0.05)


def test_quarter_turns_matrix_and_align(ground):
    patch = ground[40:70, 60:110]
    image = np.ascontiguousarray(np.rot90(ground[:, ::-1]))
    (hit,) = ph.find(image, patch, angle_step=90, mirror=True)
    assert (hit.angle, hit.mirrored, hit.score, hit.width, hit.height) == (90, True, 1, 30, 50)
    np.testing.assert_array_equal(hit.matrix @ (-25, -15, 1), hit.corners[0])
    aligned = ph.align(image, hit)
    assert aligned.dtype == np.float32 and not (aligned - patch).any()
    assert np.isnan(ph.align(image[:80], hit)).any()
    with pytest.raises(ValueError, match="no pose"):
        ph.align(image, hit._replace(angle=np.nan))


def test_a_search_reports_its_stages(ground):
    with ph.explain() as report:
        ph.find(np.rot90(ground), ground[40:80, 60:100], angle=(-180, 180))
    assert {"pose-scan", "pose-cell-fit", "pose-pixel-fit"} <= {s.name for s in report.stages}


def badge():
    """A round icon of flat colours, on a clear ground."""
    fine = np.zeros((144, 144, 4), np.uint8)
    cv2.circle(fine, (72, 72), 70, (225, 225, 225, 255), -1)
    cv2.rectangle(fine, (32, 40), (76, 104), (200, 90, 40, 255), -1)
    cv2.line(fine, (92, 36), (108, 96), (30, 30, 30, 255), 12)
    return cv2.resize(fine, (36, 36), interpolation=cv2.INTER_AREA)


def lay(image, icon, centre, angle, scale):
    move = cv2.getRotationMatrix2D((17.5, 17.5), angle, scale)
    move[:, 2] += np.subtract(centre, 17.5)
    layer = cv2.warpAffine(icon.astype(np.float32), move, image.shape[1::-1])
    image += layer[..., 3:] / 255 * (layer[..., :3] - image)


@pytest.mark.parametrize("kind", ["colour", "grey", "floats"])
@pytest.mark.parametrize("angle", [0, (-180, 180)], ids=["upright", "turned"])
def test_the_colour_test_spares_work_and_loses_no_copy(ground, kind, angle):
    icon, image = badge(), np.dstack([ground, ground[::-1], ground[:, ::-1]]).astype(np.float32)
    hovered = np.clip(icon + np.array([-30, -30, -20, 0]), 0, 255)
    centres = [(9.4, 100.0), (45.3, 35.6), (130.0, 90.2)]  # the first overhangs
    for picture, centre, turn, scale in zip(
        [icon, hovered, icon], centres, [40, -100, 170], [1, 0.85, 1.4], strict=True
    ):
        lay(image, picture, centre, turn if angle else 0, scale)
    image = image.round().astype(np.uint8)
    if kind == "grey":
        image, icon = image[..., 0], icon[..., ::3]
    if kind == "floats":
        image, icon = image / np.float32(255), icon / np.float32(255)
    template = ph.Template(icon, alpha=True, angle=angle, scale=(0.8, 1.5))
    assert template.kind == "drawn"

    seeds = []
    for without, scan in ([], "pose-colours"), (["pose-colours"], "pose-scan"):
        with ph.using(without=without), ph.explain() as report:
            hits = ph.find(image, template, overhang=0.4)
        np.testing.assert_allclose(sorted(hit.center for hit in hits), centres, atol=0.3)
        seeds += [stage.positions_out for stage in report.stages if stage.name == scan]
    assert 2 * seeds[0] < seeds[1]


def test_a_threshold_asks_nothing_of_colours(ground):
    image = np.dstack([ground] * 3).astype(np.float32)
    lay(image, badge() * np.array([0.3, 0.3, 0.3, 1]), (90, 70), 30, 1.2)
    template = ph.Template(badge(), angle=(0, 60), scale=(1, 1.5))
    assert not ph.find(image.astype(np.uint8), template)
    for options in {"threshold": 0.9}, {"verify": False}:
        (hit,) = ph.find(image.astype(np.uint8), template, **options)
        assert hit.center == pytest.approx((90, 70), abs=0.3)


def test_backlit_parts_need_not_agree_in_every_detail():
    def silhouette(burr):
        fine = np.full((144, 144, 3), 255, np.uint8)
        cv2.ellipse(fine, (72, 72), (48, 48), 0, 40, 320, (0, 0, 0), 24)
        cv2.circle(fine, (40, 72), burr, (0, 0, 0), -1)
        return cv2.resize(fine, (36, 36), interpolation=cv2.INTER_AREA)

    part, image = silhouette(0), np.full((60, 120, 3), 255, np.float32)
    for burr, centre, angle in (0, (30, 30), 70), (20, (90, 30), -20):
        lay(image, np.dstack([silhouette(burr), np.full((36, 36), 255)]), centre, angle, 1)
    assert ph.Template(part, angle_step=90).kind == "drawn"
    hits = ph.find(image.round().astype(np.uint8), part, angle=(-180, 180))
    np.testing.assert_allclose(sorted(hit.angle for hit in hits), [-20, 70], atol=3)
