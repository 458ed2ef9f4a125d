import numpy as np
import pytest
from PIL import Image, ImageEnhance
from support import blotches, make_pairs

from radpair.images.copies import MIN_LIKENESS, detail, number_pictures
from radpair.images.thumbnails import with_thumbnails


def opened(paths):
    return with_thumbnails(
        make_pairs(range(len(paths)), [[0]] * len(paths)).with_columns(image=list(map(str, paths)))
    )


def resaved(paths, folder):
    """Smaller, brighter and compressed."""
    copies = [folder / f"{n}.jpg" for n in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        picture = Image.open(path).convert("L")
        picture = picture.resize((picture.width * 2 // 3, picture.height * 2 // 3))
        ImageEnhance.Brightness(picture).enhance(1.1).save(copy, quality=60)
    return copies


def test_copies_are_found_and_similar_chests_are_not(chests, tmp_path):
    paths = sorted(chests.glob("images/*"))
    originals, copies = number_pictures([opened(paths), opened(resaved(paths[:40], tmp_path))])
    assert len(set(originals)) == len(paths)
    assert copies.tolist() == originals[:40].tolist()


def test_a_crowd_of_copies_is_one_picture_and_flat_ones_are_not_copies(tmp_path):
    rng, base = np.random.default_rng(0), np.asarray(blotches(0))
    pictures = [(base + rng.normal(0, 2, base.shape)).clip(0, 255) for _ in range(100)]
    for n, pixels in enumerate([*pictures, base * 0, base * 0 + 90]):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{n:03}.png")
    [numbers] = number_pictures([opened(sorted(tmp_path.glob("*.png")))])
    assert np.bincount(numbers).tolist() == [100, 1, 1]


@pytest.mark.parametrize("name", ["roco", "medpix"])
def test_on_real_images_the_search_finds_what_comparing_all_pairs_does(real_data, tmp_path, name):
    paths = sorted((real_data / name / "images").iterdir())[:400]
    sets = [opened(paths), opened(resaved(paths[:200], tmp_path))]
    numbers = np.concatenate(number_pictures(sets))
    vectors = detail([thumbnail for pairs in sets for thumbnail in pairs.table["thumbnail"]])
    assert ((numbers[:, None] == numbers) == (vectors @ vectors.T >= MIN_LIKENESS)).all()
    assert (numbers[400:] == numbers[:200]).all()
