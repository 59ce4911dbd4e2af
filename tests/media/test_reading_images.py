import base64
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from app.errors import FitserveError
from app.limits import Limits
from tests.support.media import as_base64, image_file
from tests.tables.support import as_parquet, as_zip, codes, read, refusal, written

GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
PNG = image_file(GREY)
CLEAN = {"cat/a.png": PNG, "cat/b.png": image_file(GREY[::-1]), "dog/a.png": image_file(255 - GREY)}


def pixels(table, name="image"):
    column = table.column(name)
    positions, found = column.read_pixels(table.cells[name])
    return [np.frombuffer(found[at], np.uint8).reshape(column.shape).squeeze() for at in positions]


def cells(table, name):
    return [row[name] for row in table.rows()]


def of_paths(*paths, **options):
    return read(as_zip(dict.fromkeys(paths, PNG)), **options)


def test_a_folder_is_a_label():
    table = read(as_zip(CLEAN))

    assert [(row["label"], row["file"]) for row in table.rows()] == [(path[:3], path) for path in CLEAN]
    assert table.column("image").shape == (4, 6, 1)
    assert (pixels(table)[0] == GREY).all()
    assert not table.notices


@pytest.mark.parametrize(
    "members",
    [
        {f"My pets/{path}": file for path, file in CLEAN.items()},
        {f"./export/pets/{path}": file for path, file in CLEAN.items()},
        {path.replace("/", "\\"): file for path, file in CLEAN.items()},
        dict(reversed(CLEAN.items())),
        CLEAN | {"cat/": b"", "empty/": b"", ".DS_Store": b"\0\0", "cat/.DS_Store": b"\0", "cat/._a.png": b"\0\5"},
        {f"pets/{path}": file for path, file in CLEAN.items()} | {"__MACOSX/pets/cat/._a.png": b"\0\5\x16\7"},
        CLEAN | {"cat/Thumbs.db": b"\xd0\xcf", "dog/desktop.ini": b"[x]", "dog/a.png:Zone.Identifier": b"[x]"},
        CLEAN | {"cat/.ipynb_checkpoints/a-checkpoint.png": PNG},
    ],
)
def test_zips_as_people_make_them_read_like_a_clean_one(members):
    table = read(as_zip(members))

    assert table.rows() == read(as_zip(CLEAN)).rows()
    assert not table.notices


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("größe".encode(), {}),
        ("gro\u0308ße".encode(), {}),
        ("größe".encode("cp850"), {}),
        ("größe".encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_names_without_the_mark_for_utf8(name, options):
    content = as_zip({f"{'Q' * len(name)}/a.png": PNG, "x/b.png": PNG}).replace(b"Q" * len(name), name)

    assert cells(read(content, **options), "label") == ["größe", "x"]


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["a/1.png", "b/2.png", "3.png", "Unlabelled/4.png"], [None, None, "a", "b"]),
        (["top/a/1.png", "top/b/2.png", "top/3.png"], [None, "a", "b"]),
        (["a/monday/1.png", "a/friday/2.png", "b/3.png"], ["a", "a", "b"]),
        (["bus/1.png", "train/2.png"], ["bus", "train"]),
        (["01/1.png", "1/2.png"], ["01", "1"]),
        (["top/only/1.png"], ["only"]),
    ],
)
def test_labels(paths, labels):
    table = of_paths(*paths)

    assert cells(table, "label") == labels
    assert ("unlabelled_images" in codes(table)) == (None in labels)


def test_folders_for_training_and_testing_become_a_column():
    table = of_paths("set/test/a/1.png", "set/train/a/2.png", "set/train/b/3.png", "set/val/b/4.png")

    assert cells(table, "split") == ["test", "train", "train", "validation"]
    assert cells(table, "label") == ["a", "a", "b", "b"]


def test_two_levels_that_could_both_be_labels_are_refused():
    paths = [f"{outer}/{inner}/1.png" for outer in ("day", "night") for inner in ("cat", "dog")]

    assert refusal(as_zip(dict.fromkeys(paths, PNG))).code == "ambiguous_folders"


def test_other_files_are_named_and_a_table_of_labels_is_not_passed_over():
    assert "'notes.txt'" in read(as_zip(CLEAN | {"notes.txt": b"hello"})).notices[0].message
    assert "one folder for each label" in refusal(as_zip({"1.png": PNG, "2.png": PNG, "y.csv": b"file,y"})).message


def test_a_zipped_table_that_starts_like_an_image_is_a_table():
    assert cells(read(as_zip({"t.csv": "P1\n3\n4\n"})), "P1") == [3, 4]


def turned(format):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown a quarter turn clockwise.
    return image_file(np.rot90(GREY), format, exif=exif, **{"quality": 100} if format == "JPEG" else {})


@pytest.mark.parametrize(
    "file",
    [
        *(image_file(GREY, format) for format in ("BMP", "GIF", "TIFF", "PPM")),
        image_file(GREY, "WEBP", lossless=True),
        *(image_file(Image.fromarray(GREY).convert(mode)) for mode in ("RGB", "RGBA", "LA", "P")),
        image_file(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        image_file(Image.fromarray(GREY.astype(np.uint16) * 257)),
        image_file(np.dstack([0 * GREY, 255 - GREY])),  # Black ink on nothing, as a canvas saves a drawing.
        image_file(GREY.repeat(3, 0).repeat(3, 1)),
        image_file(GREY.repeat(100, 0).repeat(100, 1), "JPEG", quality=95),
        *map(turned, ("PNG", "JPEG", "TIFF")),
    ],
    ids=lambda file: str(len(file)),
)
def test_one_picture_gives_the_same_pixels_however_it_is_saved(file):
    table = read(as_zip(CLEAN | {"zebra/no ending": file}))

    assert np.abs(pixels(table)[-1].astype(int) - GREY).max() <= (2 if file.startswith(b"\xff\xd8") else 0)


@pytest.mark.parametrize(
    ("sizes", "format", "shape"),
    [
        ([(8, 8), (10, 12), (900, 900)], "PNG", (10, 12)),
        ([(300, 400)], "JPEG", (28, 37)),
        ([(1, 3000)], "PNG", (1, 1024)),
    ],
)
def test_the_middle_size_is_used_and_shrunk_if_large(sizes, format, shape):
    files = {f"a/{n}": image_file(np.full((*size, 3), (200, 0, 0)), format) for n, size in enumerate(sizes)}

    assert read(as_zip(files)).column("image").shape == (*shape, 3)


@pytest.mark.parametrize(
    ("file", "code", "words"),
    [
        (PNG[:50], "bad_image", "cut short"),
        (image_file(GREY.repeat(90, 0).repeat(90, 1), "JPEG")[:-900], "bad_image", "cut short"),
        (b"", "bad_image", "not an image"),
        (b"<html>Not found</html>", "bad_image", "not an image"),
        (image_file(Image.fromarray(GREY.astype(np.float32)), "TIFF"), "bad_image", "floating-point"),
        (image_file(Image.fromarray(GREY.astype(np.int32)), "TIFF"), "bad_image", "32-bit"),
        (image_file(Image.new("1", (3000, 2000))), "too_many_pixels", "FITSERVE_MAX_IMAGE_PIXELS"),
    ],
    ids=["png", "jpeg", "empty", "page", "floats", "integers", "large"],
)
def test_a_file_that_cannot_be_read_is_named(file, code, words):
    error = refusal(as_zip(CLEAN | {"dog/odd.png": file}))

    assert error.code == code
    assert "dog/odd.png" in error.message
    assert words in error.message


def test_limits_on_count_and_on_pixels_in_all():
    large = {f"a/{n}.png": image_file(Image.new("L", (1000, 1000), n)) for n in range(2)}

    assert "FITSERVE_MAX_IMAGES" in refusal(as_zip(CLEAN), Limits(max_images=2)).message
    assert refusal(as_zip(large), Limits(max_unpacked_mb=1)).code == "too_many_pixels"


def test_an_unusual_packing_is_refused():
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("a/1.png", PNG)

    assert "Zip it again" in refusal(written(write)).message


@pytest.mark.parametrize(
    "content",
    [
        f"photo,y\n{as_base64(PNG)},1\n".encode(),
        f'photo,y\n"data:image/png;base64,{as_base64(PNG)}",1\n'.encode(),
        f'photo,y\n"{base64.encodebytes(PNG).decode()}",1\n'.encode(),
        f"photo,y\n{base64.urlsafe_b64encode(PNG).decode().rstrip('=')},1\n".encode(),
        as_parquet(pa.table({"photo": [PNG]})),
        as_parquet(pa.table({"photo": [{"bytes": PNG, "path": "a.png"}]})),
    ],
    ids=["plain", "uri", "lines", "urlsafe", "binary", "struct"],
)
def test_a_table_may_hold_images(content):
    assert (pixels(read(content), "photo")[0] == GREY).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"]), st.integers(0, 10_000), st.binary(max_size=4))
@pytest.mark.filterwarnings("ignore")
def test_any_damage_is_refused_or_read(format, place, noise):
    file = image_file(GREY, format)
    place %= len(file)
    try:
        outcome = len(pixels(read(as_zip(CLEAN | {"dog/odd.png": file[:place] + noise + file[place + 4 :]}))))
    except FitserveError as error:
        outcome = error.message

    assert outcome == 4 or "dog/odd.png" in outcome
