"""The vector instructions, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_array_max_ulp

from cellswarm.compiling import kernel
from cellswarm.lanes import (
    REGISTER_OF_DOUBLES,
    STRIP,
    all_of,
    either,
    elementary,
    filled,
    flags_of,
    fused,
    live,
    mask_of,
    positions,
    product,
    reinterpret,
    repeated,
    strip_at,
    strips,
    total,
    where,
    whole,
)

LENGTHS = [0, 1, STRIP - 1, STRIP, STRIP + 1, 2 * STRIP - 1, 2 * STRIP, 3 * STRIP + 5]
SPECIAL = np.array([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 5e-324, 2.3e-308, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan])
UNTOUCHED = 77
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def computed(operations, rows, *arrays, dtype=float):
    """The rows that a kernel writes. It must write nothing past the arrays' length."""
    length = len(arrays[0])
    out = np.full((rows, length + STRIP), UNTOUCHED, dtype)
    operations(*arrays, out)
    assert (out[:, length:] == UNTOUCHED).all()
    return out[:, :length]


def assert_same_bits(ours, numpys):
    numpys = np.asarray(numpys, float)
    assert_array_equal(ours, numpys)
    assert_array_equal(np.signbit(ours) | np.isnan(ours), np.signbit(numpys) | np.isnan(numpys))


@kernel
def on_reals(a, b, out):
    for j in strips(len(a)):
        x, y = a[j], b[j]
        out[0][j], out[1][j], out[2][j], out[3][j], out[4][j], out[5][j] = x + y, x - y, x * y, x / y, 2 - x, x * 0.1
        out[6][j], out[7][j], out[8][j], out[9][j], out[10][j] = -x, abs(x), np.sqrt(x), np.floor(x), np.rint(x)
        out[11][j], out[12][j], out[13][j] = min(x, y), max(x, y), where(x < y, x, 3)
        out[14][j], out[15][j], out[16][j] = x < y, x <= y, x > y
        out[17][j], out[18][j], out[19][j] = x >= y, x == y, x != y


def numpy_on_reals(x, y):
    arithmetic = [x + y, x - y, x * y, x / y, 2 - x, x * 0.1, -x, abs(x), np.sqrt(x), np.floor(x), np.rint(x)]
    choices = [np.where(y < x, y, x), np.where(y > x, y, x), np.where(x < y, x, 3)]  # min and max are Python's
    return [*arithmetic, *choices, x < y, x <= y, x > y, x >= y, x == y, x != y]


@pytest.mark.parametrize("types", ["dd", "ff", "fd"])
def test_arithmetic_and_comparisons(types):
    pairs = [np.random.default_rng(length).normal(0, 5, (2, length)) for length in LENGTHS]
    for pair in [*pairs, np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))]:
        x, y = (row.astype(code) for row, code in zip(pair, types, strict=True))
        assert_same_bits(computed(on_reals, 20, x, y), numpy_on_reals(x, y))


@kernel
def on_integers(a, b, out):
    for j in strips(len(a)):
        x, y = a[j], b[j]
        out[0][j], out[1][j], out[2][j], out[3][j], out[4][j], out[5][j] = x + y, x - y, x * y, x & y, x | y, x ^ y
        out[6][j], out[7][j], out[8][j], out[9][j] = x << 3, x >> 2, min(x, y), where(x > y, x, 1)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.uint8])
def test_integers_wrap_and_compare_with_their_sign(dtype):
    for length in LENGTHS:
        limits = np.iinfo(dtype)
        x, y = np.random.default_rng(length).integers(limits.min, limits.max, (2, length), dtype, endpoint=True)
        expected = [x + y, x - y, x * y, x & y, x | y, x ^ y, x << 3, x >> 2, np.minimum(x, y), np.where(x > y, x, 1)]
        assert_array_equal(computed(on_integers, 10, x, y, dtype=dtype), expected)


@kernel
def reductions(a):
    sums, products, last_lanes = all_of(0), all_of(1), 0
    for j in strips(len(a)):
        sums += a[j]
        products *= where(live(j), a[j], 1)
        last_lanes = mask_of(live(j))
    return total(sums), product(products), last_lanes


@pytest.mark.parametrize("length", LENGTHS)
def test_reductions_leave_out_what_lies_past_the_end(length):
    padded = np.append(np.random.default_rng(length).uniform(0.5, 2, length), np.full(STRIP, np.nan))
    a, live_lanes = padded[:length], (length - 1) % STRIP + 1 if length else 0
    assert reductions(a) == pytest.approx((a.sum(), a.prod(), 2**live_lanes - 1), rel=1e-14)


def test_a_sum_adds_the_halves_in_a_fixed_order():
    a = lanes = np.random.default_rng(0).normal(size=STRIP) * 10.0 ** np.arange(STRIP)
    while len(lanes) > 1:
        lanes = np.add(*np.split(lanes, 2))
    assert reductions(a)[0] == lanes[0]


@kernel
def narrow(a, padded, out):
    for j in strips(len(a), REGISTER_OF_DOUBLES):
        out[0][j], out[1][j] = a[j] + padded[whole(j)], positions(j)


@kernel
def first_negative(a):
    for row in range(len(a)):
        for j in strips(a.shape[1]):
            if not mask_of(a[row][j] < 0):
                continue
            return row
    return -1


@kernel
def doubled_without_peeling(a, out):
    for turn, j in enumerate(strips(len(a))):
        out[0][j], out[1][j] = 2 * a[j], turn


@pytest.mark.parametrize("length", range(2 * STRIP + 2))
def test_loops_of_each_shape_end_at_any_length(length):
    padded = np.arange(1.0, 1 + length + STRIP)
    a, index = padded[:length], np.arange(length)
    assert_array_equal(computed(narrow, 2, a, padded), [2 * a, index])
    assert_array_equal(computed(doubled_without_peeling, 2, a), [2 * a, index // STRIP])
    rows = np.array([a, np.where(a == length, -1, a), -a])
    assert first_negative(rows) == (1 if length else -1)


@kernel
def through_a_mask(a, first, out):
    wide = strip_at(first, 32)
    mask = mask_of(a[wide] > 0)
    out[strip_at(0, 32)] = where(flags_of(mask), a[wide + 1], filled(a[wide], -7))
    return mask


def test_a_mask_has_a_bit_for_each_lane_of_a_strip_anywhere():
    a, out = np.random.default_rng(0).integers(-9, 9, 40, np.int16), np.zeros(32, np.int16)
    assert through_a_mask(a, 3, out) == (a[3:35] > 0) @ 2 ** np.arange(32)
    assert_array_equal(out, np.where(a[3:35] > 0, a[4:36], -7))


@kernel
def choices(first, out):
    out[strip_at(0, 4)] = repeated(either(first, 3, 5), 4)


@pytest.mark.parametrize(("first", "expected"), [(True, 3), (False, 5)])
def test_either_number_is_repeated(first, expected):
    out = np.zeros(5)
    choices(first, out)
    assert out.tolist() == [*[expected] * 4, 0]


@kernel
def conversions(a, small, out):
    for j in strips(len(a)):
        out[0][j], out[1][j], out[2][j] = positions(j), small[j], fused(a[j], 3, small[j])
        out[3][j] = reinterpret(reinterpret(a[j]) + 1)


@pytest.mark.parametrize("length", LENGTHS)
def test_positions_and_conversions(length):
    a, small = np.arange(length) / 4, np.arange(255, 255 - length, -1).astype(np.uint8)
    expected = [np.arange(length), small, 3 * a + small, np.nextafter(a, np.inf)]
    assert_array_equal(computed(conversions, 4, a, small), expected)


@kernel
def functions(a, out):
    for j in strips(len(a)):
        out[0][j], out[1][j] = elementary.exp(a[j]), elementary.log(a[j])
        out[2][j], out[3][j] = elementary.sin(a[j], 0), elementary.sin(a[j], 1)


RANDOM = np.random.default_rng(0)
ANGLES = np.concatenate([RANDOM.uniform(-1, 1, 20_001) * scale for scale in (1e-9, 7, elementary.LARGEST_ANGLE)])
SMALL = SPECIAL[np.abs(SPECIAL) < 4]
CASES = {
    "exp": (0, np.concatenate([RANDOM.uniform(-750, 712, 20_001), RANDOM.normal(size=20_000), SPECIAL])),
    "log": (1, np.concatenate([2 ** RANDOM.uniform(-1074, 1024, 20_001), RANDOM.normal(1, 0.2, 20_000), SPECIAL])),
    "sin": (2, np.concatenate([ANGLES, np.arange(-99, 99) * np.pi / 2, SMALL, [np.nan, np.inf]])),
    "cos": (3, np.concatenate([ANGLES, np.arange(-99, 99) * np.pi / 2, SMALL, [np.nan, np.inf]])),
}


@pytest.mark.parametrize("name", CASES)
def test_elementary_functions_are_within_two_units_of_the_last_place(name):
    row, x = CASES[name]
    ours, numpys = computed(functions, 4, x)[row], getattr(np, name)(x)
    exact = ~np.isfinite(numpys) | (x == 0)
    assert_same_bits(ours[exact], numpys[exact])
    assert_array_max_ulp(ours[~exact], numpys[~exact], 2)
