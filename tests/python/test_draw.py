import numpy as np
import pytest
from reference import noise

import pixhound as ph


@pytest.fixture
def image(rng):
    return noise(rng, (120, 160))


def changed(picture, image):
    return (np.asarray(picture) != image[..., None]).any(2)


def test_a_box_surrounds_the_hit(image):
    hit = ph.best(image, image[50:80, 60:100])
    ys, xs = np.nonzero(changed(ph.draw(image, hit, labels=False), image))
    np.testing.assert_allclose([xs.min(), ys.min(), xs.max(), ys.max()], [59, 49, 100, 80], atol=2)
    assert not changed(ph.draw(image, [hit]), image)[54:76, 64:96].any()
    assert changed(ph.draw(image, [hit]), image)[38:46, 60:80].all()
    assert not changed(ph.draw(image, None), image).any()


def test_each_template_has_a_colour(image):
    found = ph.find_many(image, [image[20:40, 20:40], image[70:90, 100:120]])
    picture = ph.draw(image, found, labels=False)
    first, second = picture.getpixel((30, 20)), picture.getpixel((110, 70))
    assert first != second and len(set(first)) > 1 and len(set(second)) > 1


def test_other_types_and_orders_are_shown(rng):
    deep = np.array([[100, 600, 4100, np.nan]])
    assert np.asarray(ph.draw(deep, []))[0, :, 0].tolist() == [0, 32, 255, 0]
    bgra = noise(rng, (5, 5, 4))
    np.testing.assert_array_equal(ph.draw(bgra, [], order="bgr"), bgra[..., 2::-1])
