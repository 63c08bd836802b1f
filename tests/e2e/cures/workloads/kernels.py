"""Kernels with classic faults, each beside its cured form.

    kernels.py SECONDS NAME...    after a line on stdin, runs each for so much CPU time

A comment marks the line that each finding must name. A name that ends in "_cured" has none.
"""

import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import guvectorize, njit

KERNELS = {}
RANDOM = np.random.default_rng(1)


def numbers(*shape, dtype=np.float32):
    return (RANDOM.random(shape) + 0.5).astype(dtype)


def kernel(*arguments, declared=None, **cure):
    """With options, the cured form is the same text compiled with those.

    A kernel is made when it is wanted, as one with a signature compiles at once.
    """

    def register(function):
        made = (lambda: njit(declared)(function.py_func)) if declared else (lambda: function)
        KERNELS[function.__name__] = made, arguments
        if cure:
            plain, signature = function.py_func, cure.pop("signature", None)
            twin = type(plain)(plain.__code__, plain.__globals__, f"{plain.__name__}_cured")
            twin.__qualname__ = twin.__name__
            KERNELS[twin.__name__] = lambda: njit(signature, **cure)(twin), arguments
        return function

    return register


A, B, OUT = numbers(2048), numbers(2048), numbers(2048)
GRID, GRID_OUT = numbers(24, 256), numbers(24, 256)
LARGE, LARGE_OUT = numbers(1024, 1024, dtype=float), numbers(1024, 1024, dtype=float)
REPEATS = 200


@kernel(A, B, fastmath={"reassoc"})
@njit
def dot(a, b):
    total = np.float32(0)
    for _ in range(REPEATS):
        for i in range(len(a)):
            total += a[i] * b[i]  # dot: ordered_reduction
    return total


@njit
def distance(x, y):
    total = 0.0
    for k in range(len(x)):
        gap = x[k] - y[k]
        total += gap * gap  # nearest: ordered_reduction
    return total


distance_cured = njit(fastmath={"reassoc"})(distance.py_func)
POINTS = numbers(40, 256, dtype=float)


@kernel(POINTS)
@njit
def nearest(points):
    best = np.inf
    for i in range(len(points)):
        for j in range(i):
            best = min(best, distance(points[i], points[j]))
    return best


@kernel(POINTS)
@njit
def nearest_cured(points):
    best = np.inf
    for i in range(len(points)):
        for j in range(i):
            best = min(best, distance_cured(points[i], points[j]))
    return best


@kernel(A, fastmath={"reassoc"})
@njit
def summed(a):
    total = 0.0
    for start in range(REPEATS):
        total += a[start:].sum()  # summed: ordered_reduction
    return total


@kernel(GRID, A, OUT)
@njit
def product(matrix, vector, out):
    for _ in range(50):
        for i in range(matrix.shape[0]):
            out[i] = 0
            for j in range(matrix.shape[1]):
                out[i] += matrix[i, j] * vector[j]  # product: ordered_reduction


@kernel(GRID, A, OUT)
@njit(fastmath={"reassoc"})
def product_cured(matrix, vector, out):
    for _ in range(50):
        for i in range(matrix.shape[0]):
            total = np.float32(0)
            for j in range(matrix.shape[1]):
                total += matrix[i, j] * vector[j]
            out[i] = total


@kernel(A, B, OUT, error_model="numpy")
@njit
def ratio(a, b, out):
    for _ in range(REPEATS):
        for i in range(len(a)):
            out[i] = a[i] / b[i]  # ratio: division_check


@njit
def soften(x):
    return x / (np.float32(1) + abs(x))  # activate: division_check


soften_cured = njit(error_model="numpy")(soften.py_func)


@kernel(GRID, GRID_OUT)
@njit
def activate(grid, out):
    for _ in range(50):
        for y in range(grid.shape[0]):
            for x in range(grid.shape[1]):
                out[y, x] = soften(grid[y, x])


@kernel(GRID, GRID_OUT)
@njit
def activate_cured(grid, out):
    for _ in range(50):
        for y in range(grid.shape[0]):
            for x in range(grid.shape[1]):
                out[y, x] = soften_cured(grid[y, x])


@kernel(A, B, fastmath={"reassoc"}, error_model="numpy")
@njit
def chi_squared(seen, expected):
    total = np.float32(0)
    for _ in range(REPEATS):
        for i in range(len(seen)):
            gap = seen[i] - expected[i]
            term = gap * gap / expected[i]  # chi_squared: division_check
            total += term  # chi_squared: ordered_reduction
    return total


@kernel(
    A, B, OUT, declared="void(f4[:], f4[:], f4[:])", signature="void(f4[::1], f4[::1], f4[::1])"
)
@njit
def add(a, b, out):
    for _ in range(REPEATS):
        for i in range(len(a)):
            out[i] = a[i] + b[i]  # add: unknown_layout


@kernel(GRID, declared="i8(f4[:, :])", signature="i8(f4[:, ::1])")
@njit
def count_bright(image):
    count = 0
    for level in range(50):
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                count += image[y, x] > np.float32(level)  # count_bright: unknown_layout
    return count


@kernel(A, OUT, 3)
@njit
def lagged(a, out, lag):
    for _ in range(REPEATS):
        for i in range(len(a) - lag):
            out[i] = a[i + lag] - a[i]  # lagged: wraparound


@kernel(A, OUT, 3)
@njit
def lagged_cured(a, out, lag):
    for _ in range(REPEATS):
        for i in range(len(a) - lag):
            out[i] = a[np.uintp(i + lag)] - a[i]


@kernel(GRID, GRID_OUT, 8, 248)
@njit
def brighten(image, out, left, right):
    for _ in range(50):
        for y in range(image.shape[0]):
            for x in range(left, right):
                out[y, x] = image[y, x] + image[y, x]  # brighten: wraparound


@kernel(GRID, GRID_OUT, 8, 248)
@njit
def brighten_cured(image, out, left, right):
    for _ in range(50):
        for y in range(image.shape[0]):
            for x in range(left, right):
                out[y, np.uintp(x)] = image[y, np.uintp(x)] + image[y, np.uintp(x)]


@kernel(A, B, OUT)
@njit
def blend(a, b, out):
    for _ in range(REPEATS):
        for i in range(len(a)):
            out[i] = 0.3 * a[i] + 0.7 * b[i]  # blend: promotion


@kernel(A, B, OUT)
@njit
def blend_cured(a, b, out):
    for _ in range(REPEATS):
        for i in range(len(a)):
            out[i] = np.float32(0.3) * a[i] + np.float32(0.7) * b[i]


@kernel(GRID, GRID_OUT, 0.01)
@njit
def advance(speed, out, step):
    for _ in range(50):
        for y in range(speed.shape[0]):
            for x in range(speed.shape[1]):
                moved = speed[y, x] * step  # advance: promotion
                out[y, x] = moved * moved + moved


KERNELS["advance_cured"] = lambda: advance, (GRID, GRID_OUT, np.float32(0.01))


@kernel(A, OUT)
@njit
def cube(a, out):
    for _ in range(20):
        for i in range(len(a)):
            out[i] = a[i] ** np.float32(3.0)  # cube: scalar_math


@kernel(A, OUT)
@njit
def cube_cured(a, out):
    for _ in range(20):
        for i in range(len(a)):
            out[i] = a[i] ** 3


@kernel(GRID, GRID_OUT)
@njit
def wave(grid, out):
    for y in range(grid.shape[0]):
        for x in range(grid.shape[1]):
            out[y, x] = math.sin(grid[y, x])  # wave: scalar_math


@kernel(GRID, GRID_OUT)
def wave_cured(grid, out):
    np.sin(grid, out)


@kernel(LARGE, LARGE_OUT)
@njit
def smooth(image, out):
    for j in range(1, image.shape[1] - 1):
        for i in range(1, image.shape[0] - 1):
            out[i, j] = image[i - 1, j] + image[i + 1, j]  # smooth: strided_access


@kernel(LARGE, LARGE_OUT)
@njit
def smooth_cured(image, out):
    for i in range(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            out[i, j] = image[i - 1, j] + image[i + 1, j]


@kernel(LARGE)
@njit
def column_peaks(table):
    peaks = np.empty(table.shape[1])
    for column in range(table.shape[1]):
        peaks[column] = table[:, column].max()  # column_peaks: strided_access
    return peaks


@kernel(LARGE)
@njit
def column_peaks_cured(table):
    peaks = table[0].copy()
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            peaks[column] = max(peaks[column], table[row, column])
    return peaks


@njit
def pick(a, b, at):
    if at < 0:
        raise ValueError("negative")
    return a[at] / b[at] if a[at] > 1 else b[at] / a[at]


@kernel(GRID)
@njit
def picked(rows):
    total = 0.0
    for turn in range(500):
        for k in range(len(rows) - 1):
            total += pick(rows[k], rows[k + 1], turn & 7)  # picked: reference_counting
    return total


@njit
def pick_cured(a, b):
    return a / b if a > 1 else b / a


@kernel(GRID)
@njit
def picked_cured(rows):
    total = 0.0
    for turn in range(500):
        for k in range(len(rows) - 1):
            total += pick_cured(rows[k, turn & 7], rows[k + 1, turn & 7])
    return total


@njit
def find_root(parents, node):
    while parents[node] != node:
        if parents[node] < 0:
            raise IndexError("no such node")
        node = parents[node]
    return node


FOREST = np.arange(64 * 8).reshape(64, 8) % 8 // 2 * 2


@kernel(FOREST)
@njit
def roots(forests):
    found = 0
    for turn in range(200):
        for forest in range(len(forests)):
            found += find_root(forests[forest], turn & 7)  # roots: reference_counting
    return found


@kernel(FOREST)
@njit
def roots_cured(forests):
    found = 0
    for turn in range(200):
        for forest in range(len(forests)):
            node = turn & 7
            while forests[forest, node] != node:
                node = forests[forest, node]
            found += node
    return found


MANY = numbers(50_000, dtype=float)


@kernel(MANY)
@njit
def spread(values):
    ordered = np.sort(values)  # spread: slow_routine
    return ordered[-100] - ordered[100]


@kernel(MANY)
def spread_cured(values):
    return spread.py_func(values)


@kernel(MANY)
@njit
def ranks(values):
    return values.argsort()[:10]  # ranks: slow_routine


@kernel(MANY)
def ranks_cured(values):
    return ranks.py_func(values)


BODIES = numbers(60, 3, dtype=float)


@kernel(BODIES)
@njit
def closest(bodies):
    best = np.inf
    for i in range(len(bodies)):
        for j in range(i):
            best = min(best, np.sum((bodies[i] - bodies[j]) ** 2))  # closest: allocation
    return best


@kernel(BODIES)
@njit
def closest_cured(bodies):
    best = np.inf
    for i in range(len(bodies)):
        for j in range(i):
            total = 0.0
            for k in range(bodies.shape[1]):  # three turns, which SIMD would not help
                total += (bodies[i, k] - bodies[j, k]) ** 2
            best = min(best, total)
    return best


@kernel(A)
@njit
def turned(angles):
    total = 0.0
    for angle in angles:
        vector = np.array([angle, 1.0, 2.0])  # turned: allocation
        total += vector[int(angle)]
    return total


@kernel(A)
@njit
def turned_cured(angles):
    total = 0.0
    for angle in angles:
        total += (np.float64(angle), 1.0, 2.0)[int(angle)]
    return total


@kernel(A, OUT)
@njit
def decay(signal, out):
    level = 0.0
    for _ in range(50):
        for i in range(len(signal)):
            level = 0.9 * level + signal[i] / signal[0]  # decay: dependency
            out[i] = level


@kernel(GRID)
@njit
def relax(grid):
    for _ in range(20):
        for y in range(1, grid.shape[0] - 1):
            for x in range(1, grid.shape[1] - 1):
                grid[y, x] = (grid[y, x - 1] + grid[y - 1, x]) / 2  # relax: dependency


@kernel(A, OUT)
@njit
def running_total(a, out):
    for _ in range(50):
        total = np.float32(0)
        for i in range(len(a)):
            total += a[i]  # running_total: dependency
            out[i] = total


@kernel(A)
@njit
def iterated(a):
    total = np.float32(0)
    for _ in range(REPEATS):
        for value in a:  # iterated: unknown_layout
            total += value * value  # iterated: ordered_reduction
    return total


@kernel(A)
@njit(fastmath={"reassoc"})
def iterated_cured(a):
    total = np.float32(0)
    for _ in range(REPEATS):
        for i in range(len(a)):
            total += a[i] * a[i]
    return total


@kernel(numbers(2048, dtype=float), fastmath=True)
@njit
def above(a):
    total = 0.0
    for _ in range(REPEATS):
        for i in range(len(a)):
            if a[i] > 1:
                total += a[i]  # above: ordered_reduction
    return total


@kernel(A)
@njit
def without_nans(a):  # fastmath=True would make it SIMD, and wrong
    total = np.float32(0)
    for _ in range(REPEATS):
        for i in range(len(a)):
            if not np.isnan(a[i]):
                total += a[i]
    return total


@kernel(numbers(300, 300, dtype=float) * 1e-9, 5)
@njit
def eliminate(a, k):  # its SIMD version would never pass the test for overlap
    for i in range(k + 1, len(a)):
        for j in range(k + 1, len(a)):
            a[i, j] += a[i, k] * a[k, j] * 1e-9  # eliminate: overlap


@kernel(numbers(2048, 2), 1)
@njit
def one_column(table, column):  # it could be SIMD only if there were no other column
    total = np.float32(0)
    for _ in range(REPEATS):
        for i in range(len(table)):
            total += table[i, column]
    return total


@kernel(A, OUT)
@njit
def ring(a, out):
    for _ in range(REPEATS):
        for i in range(len(a)):
            out[i] = a[i] - a[i - 3]  # The first three come from the end, and must.


@kernel(RANDOM.integers(0, 2048, 2048), A)
@njit
def looked_up(indices, a):
    total = np.float32(0)
    for _ in range(50):
        for i in range(len(indices)):
            total += a[indices[i]]  # looked_up: lookup
    return total


def spaced(rows, out):
    out[0] = 0
    for _ in range(50):
        for i in range(len(rows)):
            out[i] = rows[i] + rows[i]  # spaced: unknown_layout


def make_gufunc(layout):
    return guvectorize([f"void(f4[{layout}], f4[{layout}])"], "(n)->(n)")(spaced)


KERNELS["spaced"] = lambda: make_gufunc(":"), (GRID, GRID_OUT)
KERNELS["spaced_cured"] = lambda: make_gufunc("::1"), (GRID, GRID_OUT)


def warm_up(name):
    make, arguments = KERNELS[name]
    function = make()
    function(*arguments)
    return lambda: function(*arguments)


def seconds_a_call(call, seconds):
    began, calls = time.thread_time(), 0
    while (spent := time.thread_time() - began) < seconds:
        for _ in range(5):
            call()
        calls += 5
    return spent / calls


def main():
    calls = {name: warm_up(name) for name in sys.argv[2:] or KERNELS}
    print("ready", flush=True)
    sys.stdin.readline()
    for name, call in calls.items():
        with ThreadPoolExecutor(1, name) as thread:  # by which a report picks it out
            print(name, thread.submit(seconds_a_call, call, float(sys.argv[1])).result())
    print("done", flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    main()
