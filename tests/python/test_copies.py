"""What the default search takes for a copy, on widgets drawn with real type."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import pixhound as ph

WORDS = ["Save", "Save As", "Send", "log_03", "log_08", "log_09"]


def page(scale=1, shift=0, fill=(30, 110, 220), ink="white"):
    """Buttons 100 apart, each 90 x 28 from (5, 6)."""
    zoom = 4 * scale
    picture = Image.new("RGB", (round(620 * zoom), round(40 * zoom)), (244, 244, 246))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(14 * zoom)
    for i, word in enumerate(WORDS):
        left = 5 + shift + 100 * i
        pen.rounded_rectangle([v * zoom for v in (left, 6, left + 90, 34)], 4 * zoom, fill)
        pen.text(((left + 45) * zoom, 25 * zoom), word, ink, font, "ms")
    return np.asarray(picture.reduce(4))


@pytest.fixture(scope="module")
def buttons():
    base = page()
    return {word: base[4:36, 3 + 100 * i : 97 + 100 * i] for i, word in enumerate(WORDS)}


def columns(hits, scale=1):
    return [int(hit.center[0] / scale // 100) for hit in hits]


@pytest.mark.parametrize(
    "state", [{}, {"shift": 3.4}, {"fill": (26, 98, 198)}, {"scale": 1.5}, {"scale": 2}], ids=str
)
def test_each_button_is_found_and_no_other(buttons, state):
    scale = state.get("scale")
    found = ph.find_many(page(**state), buttons, scale=scale)
    assert {word: columns(hits, scale or 1) for word, hits in found.items()} == {
        word: [i] for i, word in enumerate(WORDS)
    }


def test_a_template_from_a_denser_display():
    templ = page(2)[8:72, 606:794]
    assert columns(ph.find(page(), templ, scale=0.5)) == [3]


@pytest.mark.parametrize("state", [{"fill": (200, 40, 40)}, {"ink": (120, 170, 235)}], ids=str)
def test_other_paint_is_no_copy(buttons, state):
    assert ph.find(page(**state), buttons["Save"]) == []


@pytest.mark.parametrize("ground", [(245, 244, 239), (20, 20, 20)])
def test_thin_strokes_keep_their_colour(ground):
    inks = [(30, 160, 30), (95, 95, 95), (200, 60, 60), (30, 90, 210)]
    picture = Image.new("RGB", (60 * len(inks), 48), ground)
    for i, ink in enumerate(inks):
        ImageDraw.Draw(picture).ellipse((60 * i + 20, 15, 60 * i + 38, 33), outline=ink)
    compressed = io.BytesIO()
    picture.save(compressed, "JPEG", quality=75)
    for x in range(16, picture.width, 60):
        templ = picture.crop((x, 11, x + 27, 38))
        assert [hit.x for hit in ph.find(picture, templ)] == [x]
        assert x in [hit.x for hit in ph.find(Image.open(compressed), templ)]


@pytest.mark.parametrize("margin", [2, 14])
def test_a_pale_button_may_be_tinted_by_hovering(margin):
    def button(fill):
        picture = Image.new("RGB", (140, 60), (245, 245, 245))
        ImageDraw.Draw(picture).rounded_rectangle((20, 15, 110, 43), 4, fill)
        ImageDraw.Draw(picture).text((40, 20), "Submit", (20, 20, 20), font_size=15)
        return picture

    templ = button((225, 225, 225)).crop((20 - margin, 15 - margin, 111 + margin, 44 + margin))
    assert len(ph.find(button((212, 226, 242)), templ)) == 1


def test_one_word_in_another_colour_is_no_copy():
    picture = Image.new("RGB", (160, 60), "white")
    pen = ImageDraw.Draw(picture)
    for y, ink in ((8, (0, 125, 0)), (38, (30, 30, 30))):
        pen.text((8, y), "State of the build:", (30, 30, 30), font_size=14)
        pen.text((125, y), "OK", ink, font_size=14)
    for top in (4, 34):
        assert [hit.y for hit in ph.find(picture, picture.crop((4, top, 152, top + 24)))] == [top]


def test_lettering_cut_from_soft_video_is_drawn():
    picture = Image.new("L", (400, 40), 235)
    for i in range(4):
        ImageDraw.Draw(picture).text((10 + 100 * i, 10), f"log_0{i}.txt", 30, font_size=15)
    compressed = io.BytesIO()
    picture.resize((300, 30), Image.BOX).save(compressed, "JPEG", quality=80)
    frame = Image.open(compressed).resize(picture.size, Image.BICUBIC)
    templ = ph.Template(frame.crop((307, 9, 385, 32)))
    assert templ.kind == "drawn"
    assert len(ph.find(frame, templ, verify=False)) > 1
    assert [hit.x for hit in ph.find(frame, templ)] == [307]


@pytest.mark.parametrize("ink", [230, 210, 120])
def test_a_grid_line_more_or_less_is_no_copy(ink):
    y, x = np.indices((100, 310))
    sheet = np.where((y % 22 == 0) | (x % 80 == 0), ink, 255).astype(np.uint8)
    crossing, line = sheet[10:34, 60:100], sheet[10:34, 10:70]
    assert {(hit.x % 80, hit.y % 22) for hit in ph.find(sheet, crossing)} == {(60, 10)}
    assert {hit.score for hit in ph.find(sheet, line)} == {1}
    doubled = sheet.repeat(2, 0).repeat(2, 1)
    assert {hit.x % 160 for hit in ph.find(doubled, crossing, scale=2)} == {120}


@pytest.mark.parametrize("options", [{}, {"limit": 1}, {"limit": 40}, {"overlap": 0.1}], ids=str)
def test_candidates_that_copies_suppress_are_not_verified(rng, options):
    y, x = np.indices((200, 600))
    sheet = np.where((y % 22 == 0) | (x % 170 == 0), 90, 250).astype(np.uint8)
    image, line = sheet + rng.integers(0, 4, sheet.shape, np.uint8), sheet[10:34, 10:70]
    with ph.explain() as report:
        hits = ph.find(image, line, **options)
    with ph.explain() as exhaustive:
        assert hits and hits == ph.find(image, line, exhaustive=True, **options)
    assert 2 * verified(report) < verified(exhaustive)


def verified(report):
    return next(stage.positions_in for stage in report.stages if stage.name == "verify")


def test_a_threshold_turns_verification_off(buttons):
    image, templ = page(), buttons["log_03"]
    plain = ph.find(image, templ, threshold=0.9)
    assert len(plain) > 2 and {hit.mismatch for hit in plain} == {None}
    assert ph.find(image, templ, verify=False) == plain
    assert ph.find(image, templ, threshold=0.9, verify=True) == [plain[0]._replace(mismatch=0)]


def test_a_look_alike_never_uses_up_the_limit(buttons):
    image = np.vstack([page()[:, 400:], page(shift=0.5)[:, 200:420]])
    assert ph.best(image, buttons["log_03"]).y == 4
    assert [hit.y for hit in ph.find(image, buttons["log_03"], limit=1)] == [44]
    assert ph.best(image, buttons["log_03"], verify=True).y == 44


def test_equal_windows_get_the_verdicts_that_each_would_get(buttons):
    moved = page(shift=3.4)
    image = np.vstack([moved, moved[:, ::-1], moved, moved[::-1], moved])
    hits = ph.find(image, buttons["log_08"])
    assert sorted(int(hit.center[1] // 40) for hit in hits) == [0, 2, 4]
    planes = np.ascontiguousarray(image.transpose(2, 0, 1)).transpose(1, 2, 0)
    assert ph.find(planes, buttons["log_08"]) == hits
    with ph.using(without=["repeats"]):
        assert ph.find(image, buttons["log_08"]) == hits


def test_templates_compete_before_the_limit(buttons):
    image = page(shift=0.5)
    found = ph.find_many(image, buttons, threshold=0.8, compete=True, limit=2)
    assert [columns(hits) for hits in found.values()] == [[i] for i in range(6)]
    assert all(
        hits[0] in ph.find(image, buttons[word], threshold=0.8) for word, hits in found.items()
    )
    with pytest.raises(ValueError, match="one method"):
        ph.find_many(
            image, [buttons["Save"], ph.Template(image, method="ssd")], compete=True, limit=1
        )


def test_grey_and_colour_files_compete(buttons):
    rivals = [Image.fromarray(buttons["log_03"]).convert("L"), Image.fromarray(buttons["log_08"])]
    found = ph.find_many(Image.fromarray(page()[:, 300:500]), rivals, threshold=0.8, compete=True)
    assert [columns(hits) for hits in found] == [[0], [1]]


def test_a_photograph_may_differ_in_exposure_and_grain(rng):
    noise = Image.fromarray(rng.integers(0, 256, (120, 160), np.uint8))
    ground = 4 * (np.asarray(noise.filter(ImageFilter.GaussianBlur(2)), float) - 128)
    templ = ph.Template(128 + ground[30:90, 40:110])
    assert templ.kind == "photographed"
    grainy = 0.4 * (ground + rng.normal(0, 0.54 * ground[30:90, 40:110].std(), ground.shape))
    (hit,) = ph.find(grainy, templ)
    assert (hit.x, hit.y) == (40, 30) and hit.score < 0.9

    ground[30:50, 40:60] *= -0.3  # as great a loss, but all in one corner
    assert 0.8 < ph.best(ground, templ).score < 0.9 and ph.find(ground, templ) == []


def symbol(colour, is_plus):
    shape = Image.new("L", (96, 96))
    ImageDraw.Draw(shape).rectangle((10, 42, 85, 53), 255)
    ImageDraw.Draw(shape).rectangle((42, 10, 53, 85) if is_plus else (42, 42, 53, 53), 255)
    glyph = Image.new("RGBA", (24, 24), colour)
    glyph.putalpha(shape.reduce(4))
    return glyph


def test_a_grey_glyph_takes_any_grey_ink_but_no_other_figure():
    screen = Image.new("RGB", (200, 40), (128, 128, 128))
    for i, glyph in enumerate(
        [
            symbol("black", False),
            symbol("white", False),
            symbol("red", False),
            symbol("black", True),
        ]
    ):
        screen.paste(glyph, (10 + 45 * i, 8), glyph)
    assert sorted(hit.x for hit in ph.find(screen, symbol("black", False))) == [10, 55]
    assert len(ph.find(screen, symbol("black", False), polarity="either")) == 3


@pytest.mark.parametrize("badge", [(200, 30, 30, 255), (0, 0, 0, 110)], ids=["opaque", "shadow"])
def test_an_icon_with_a_part_in_another_colour_is_found(badge):
    icon, screen = symbol((40, 90, 220), True), Image.new("RGB", (60, 40), (128, 128, 128))
    icon.paste(badge, (2, 2, 4, 9))
    screen.paste(icon, (10, 8), icon)
    assert [(hit.x, hit.y) for hit in ph.find(screen, icon)] == [(10, 8)]


def test_a_small_figure_is_not_found_by_chance(rng):
    icon = np.zeros((16, 16, 4), np.uint8)
    icon[4:12, 4:12], icon[5:11, 5:11], icon[3, 4:12] = (130, 130, 130, 255), 255, (0, 0, 0, 40)
    texture = Image.fromarray(rng.integers(0, 256, (300, 400), np.uint8)).convert("RGB")
    assert ph.Template(icon).kind == "drawn" and ph.find(np.asarray(texture), icon) == []


def test_swatches_of_other_types(rng):
    assert ph.find(np.full((40, 80), 600, np.uint16), np.full((10, 10), 300, np.uint16)) == []
    noisy = np.rint(rng.normal(100, 1, (16, 16, 3))).astype(np.uint8)
    assert {ph.Template(noisy).kind, ph.Template(noisy / np.float32(255)).kind} == {"swatch"}


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32"])
@pytest.mark.parametrize("labels", [2, 3])
def test_masks_and_labels_are_not_swatches(rng, dtype, labels):
    image = rng.integers(0, labels, (40, 50)).repeat(4, 0).repeat(4, 1).astype(dtype)
    assert [(hit.x, hit.y) for hit in ph.find(image, image[20:46, 30:60])] == [(30, 20)]


def test_a_translucent_template_keeps_its_pixels(rng):
    glass = rng.integers(0, 256, (32, 32, 4), np.uint8)
    glass[..., 3], glass[5:7, 5:8, 3] = 220, 255
    other = rng.integers(0, 256, (200, 200, 3), np.uint8)
    assert ph.best(other, glass, alpha=True).score < 0.2


def test_a_wholly_clear_template_is_refused_but_padding_is_not(rng):
    grab = rng.integers(0, 256, (40, 40, 4), np.uint8) * np.uint8([1, 1, 1, 0])
    assert len(ph.find(grab, grab[:9, :9])) == 1
    with pytest.raises(ValueError, match="wholly transparent"):
        ph.find(grab, grab[:9, :9], alpha=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 90}, "no score of zncc is above 1"),
        ({"overhang": 1}, "under 1"),
        ({"overhang": 0.2, "method": "moments", "limit": 1}, "takes no overhang"),
        ({"verify": True, "method": "ssd", "limit": 1}, "only zncc"),
        ({"polarity": "either", "method": "ssd", "limit": 1}, "zncc and shape"),
        ({"polarity": "local"}, "for method shape"),
        ({"polarity": "both"}, '"same", "either" or "local"'),
    ],
    ids=str,
)
def test_refusals(buttons, options, cause):
    with pytest.raises(ValueError, match=cause):
        ph.find(page(), buttons["Save"], **options)


def test_a_pickled_template_keeps_its_polarity(buttons):
    templ = pickle.loads(pickle.dumps(ph.Template(buttons["Send"], polarity="either")))
    assert columns(ph.find(255 - page(), templ)) == [2]


def test_dask_gives_the_same_copies_and_refuses_a_mask(buttons):
    array = pytest.importorskip("dask.array")
    image = np.tile(page(shift=0.5), (6, 1, 1))[12:]
    mosaic = array.from_array(image, chunks=(110, 250, 3))
    hits = ph.find(image, buttons["log_08"], overhang=0.3)
    assert len(hits) == 6 and ph.dask.find(mosaic, buttons["log_08"], overhang=0.3) == hits
    for find in (ph.find, ph.dask.find):
        with pytest.raises(TypeError, match="masked array"):
            find(array.ma.masked_equal(mosaic, 244), buttons["Save"])
