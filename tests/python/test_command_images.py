"""Pictures as inputs, compared with what Pillow makes of them."""

import struct
import subprocess
import zlib

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import ExifTags, Image, ImageOps

import support

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 18, 4), np.uint8)
RGB = PIXELS[..., :3]
ANY_SIZE = ["batch", 3, "height", "width"]


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "picture.png"
    Image.fromarray(RGB).save(path)
    return path


def mirror(dtype, shape):
    return support.make_model([make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])


def received(path, dtype, shape, *flags):
    model = mirror(dtype, shape)
    return support.run_ebb(model, {}, "--backends", "ref", "-i", path, *flags).outputs[0]


def attempt(path, dtype, shape, *flags):
    model = support.model_file(mirror(dtype, shape), path.parent)
    return support.ebb("run", model, "--backends", "ref", "-i", path, *flags)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (ANY_SIZE, RGB.transpose(2, 0, 1)[None]),
        ([None] * 4, RGB.transpose(2, 0, 1)[None]),
        (None, RGB.transpose(2, 0, 1)[None]),
        (["batch", "height", "width", 3], RGB[None]),
        ([2, 12, 18, 3], np.stack([RGB, RGB])),
        ([3, 12, 18], RGB.transpose(2, 0, 1)),
        ([12, 18, 3], RGB),
    ],
)
def test_the_picture_takes_the_inputs_layout(picture, shape, expected):
    support.assert_matches(received(picture, np.uint8, shape), expected)


@pytest.mark.parametrize("stored", ["1", "L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize(
    ("mode", "shape"), [("L", [12, 18]), ("RGB", [12, 18, 3]), ("RGBA", [12, 18, 4])]
)
def test_the_picture_takes_the_inputs_channels(picture, stored, mode, shape):
    image = Image.fromarray(PIXELS if "A" in stored else RGB).convert(stored)
    image.save(picture)
    expected = np.asarray(image.convert(mode), np.float32)
    rounding = 2 if mode == "L" else 0
    np.testing.assert_allclose(received(picture, np.uint8, shape), expected, atol=rounding)


@pytest.mark.parametrize(
    ("stored", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)]
)
def test_jpeg_is_read(picture, stored, progressive):
    image = Image.fromarray(RGB).convert(stored)
    image.save(picture, "JPEG", subsampling=0, progressive=progressive)
    with Image.open(picture) as image:
        expected = np.asarray(image.convert("RGB"), np.float32)
    np.testing.assert_allclose(received(picture, np.uint8, RGB.shape), expected, atol=3)


def png_of_16_bits(samples):
    """Pillow writes only the grey kind."""

    def chunk(kind, content):
        checksum = zlib.crc32(kind + content)
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)

    height, width, channels = samples.shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_of_16_bits_keeps_them_all(picture, channels):
    samples = np.random.default_rng(0).integers(0, 4096, (12, 18, channels))
    picture.write_bytes(png_of_16_bits(samples))
    colours = samples[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]
    support.assert_matches(received(picture, np.float32, RGB.shape), np.float32(colours / 65535))
    support.assert_matches(
        received(picture, np.uint8, RGB.shape), np.uint8((colours / 257).round())
    )


def exif(orientation, byte_order="<"):
    tags = Image.Exif()
    tags.endian = byte_order
    tags[ExifTags.Base.Make] = "a tag before it"
    tags[ExifTags.Base.Orientation] = orientation
    return tags.tobytes()


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "byte_order"), [("PNG", "<"), ("JPEG", ">")])
def test_a_photo_is_turned_upright_as_its_exif_says(picture, kind, byte_order, orientation):
    Image.fromarray(RGB).save(picture, kind, subsampling=0, exif=exif(orientation, byte_order))
    with Image.open(picture) as image:
        expected = np.asarray(ImageOps.exif_transpose(image), np.float32)
    assert (expected.shape != RGB.shape) == (5 <= orientation <= 8)
    np.testing.assert_allclose(received(picture, np.uint8, [None, None, 3]), expected, atol=3)


def test_a_photo_is_turned_before_it_is_resized(picture):
    upright = received(picture, np.float32, [1, 3, 6, "width"])
    Image.fromarray(np.rot90(RGB)).save(picture, exif=exif(6))
    support.assert_matches(received(picture, np.float32, [1, 3, 6, "width"]), upright)


@pytest.mark.parametrize(
    "tags",
    [exif(6)[:9], exif(6)[:30], exif(6)[:10] + b"\xff" * 8],
    ids=["header", "entry", "offset"],
)
def test_damaged_exif_is_passed_over_as_viewers_do(picture, tags):
    Image.fromarray(RGB).save(picture, exif=tags)
    support.assert_matches(received(picture, np.uint8, [None, None, 3]), RGB)


@pytest.mark.parametrize(
    ("image", "options", "channels", "warns"),
    [
        (Image.fromarray(PIXELS), {}, 3, True),
        (Image.fromarray(PIXELS).convert("LA"), {}, 1, True),
        (Image.fromarray(RGB).convert("P"), {"transparency": bytes(256)}, 3, True),
        (Image.fromarray(RGB), {"transparency": tuple(RGB[5, 5].tolist())}, 3, True),
        (Image.fromarray(RGB).convert("RGBA"), {}, 3, False),
        (Image.fromarray(PIXELS), {}, 4, False),
    ],
    ids=["RGBA", "grey", "palette", "one colour", "opaque", "taken"],
)
def test_transparency_that_is_lost_gets_a_warning(picture, image, options, channels, warns):
    image.save(picture, **options)
    done = attempt(picture, np.float32, [1, channels, 12, 18])
    assert done.returncode == 0
    assert ("warning: input 'x' takes no alpha" in done.stderr) == warns


@pytest.mark.parametrize("kind", ["BMP", "GIF", "TIFF", "WEBP", "PPM"])
def test_another_format_is_refused_with_those_that_are_read(picture, kind):
    Image.fromarray(RGB).save(picture, kind)
    done = attempt(picture, np.float32, ANY_SIZE)
    assert done.returncode == 3
    assert "it is no .npy, PNG or JPEG file" in done.stderr


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("flags", "mean", "deviation"),
    [
        ([], 0, 1),
        (["--mean", "-0.5", "--std", "2"], -0.5, 2),
        (["--mean", "0.1,0.2,0.3", "--std", "0.5,0.25,2"], [0.1, 0.2, 0.3], [0.5, 0.25, 2]),
    ],
)
def test_floats_are_scaled_and_normalised(picture, dtype, flags, mean, deviation):
    expected = ((RGB / 255 - mean) / deviation).astype(dtype)
    support.assert_matches(received(picture, dtype, RGB.shape, *flags), expected)


@pytest.mark.parametrize(
    ("shape", "flags", "size"),
    [
        ([1, 3, 5, 7], [], (7, 5)),
        ([1, 3, 30, 11], [], (11, 30)),
        ([1, 3, 1, 1], [], (1, 1)),
        ([1, 3, 6, "width"], [], (9, 6)),
        ([1, 3, "height", 36], [], (36, 24)),
        (ANY_SIZE, ["--shape", "1x3x8x40"], (40, 8)),
    ],
)
def test_resizing_matches_pillows_bilinear_filter(picture, shape, flags, size):
    planes = [Image.fromarray(plane / np.float32(255)) for plane in RGB.transpose(2, 0, 1)]
    expected = np.stack([plane.resize(size, Image.Resampling.BILINEAR) for plane in planes])
    support.assert_matches(received(picture, np.float32, shape, *flags), expected[None])


def test_a_height_of_three_is_not_taken_for_channels(picture):
    Image.fromarray(RGB[:3]).save(picture)
    actual = received(picture, np.uint8, [1, "height", "width", 3], "--shape", "1x3x18x3")
    support.assert_matches(actual, RGB[None, :3])


@pytest.mark.parametrize(
    ("dtype", "shape", "flags", "code", "cause"),
    [
        (np.int64, ANY_SIZE, [], 3, "floats or uint8, but the model takes int64"),
        (np.float32, ["n"], [], 3, "2 to 4 dimensions, not 1"),
        (np.float32, [1, 8, 8, 8], [], 3, "1, 3 or 4 channels"),
        (np.uint8, ANY_SIZE, ["--mean", "0.5"], 2, "do not apply to uint8"),
        (np.float32, ANY_SIZE, ["--mean", "1,2"], 2, "one for each channel (3), not 2"),
        (np.float32, ANY_SIZE, ["--mean", "1,nan,2"], 2, "not '1,nan,2'"),
        (np.float32, ANY_SIZE, ["--mean", "1,2,3,4,5"], 2, "1 to 4 numbers"),
        (np.float32, ANY_SIZE, ["--std", "1,0,1"], 2, "positive numbers"),
    ],
)
def test_a_conversion_that_makes_no_sense_is_refused(picture, dtype, shape, flags, code, cause):
    done = attempt(picture, dtype, shape, *flags)
    assert done.returncode == code
    assert cause in done.stderr


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("kept", [slice(10), slice(-100)])
def test_a_truncated_picture_is_refused(picture, kind, kept):
    Image.fromarray(RGB).save(picture, kind, quality=100)
    picture.write_bytes(picture.read_bytes()[kept])
    done = attempt(picture, np.float32, ANY_SIZE)
    assert done.returncode == 3
    assert "picture.png" in done.stderr and "damaged" in done.stderr


def test_a_huge_picture_is_refused_before_it_is_decoded(picture):
    Image.new("1", (9000, 8000)).save(picture)
    done = attempt(picture, np.float32, [1, 3, 8, 8])
    assert done.returncode == 3
    assert "9000 by 8000, over the limit" in done.stderr


def test_normalising_without_a_picture_gets_a_warning(tmp_path):
    np.save(tmp_path / "x.npy", RGB)
    done = attempt(tmp_path / "x.npy", np.uint8, RGB.shape, "--mean", "0.5")
    assert done.returncode == 0
    assert "warning: --mean and --std apply only to images" in done.stderr


@pytest.mark.release
def test_valgrind_finds_nothing_in_use_after_a_picture_is_classified(picture):
    model = support.model_file(mirror(np.float32, [1, 3, 2, 2]), picture.parent)
    labels = picture.with_name("labels.txt")
    labels.write_text("cat\ndog\n")
    flags = ["--backends=ref", "-i", picture, "-o", picture.parent, "--top=1", "--labels", labels]
    command = ["valgrind", "--error-exitcode=99", support.COMMAND, "run", model, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "in use at exit: 0 bytes" in done.stderr
