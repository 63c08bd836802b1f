"""kmeans.py with the edits that jitline advised, as docs/guides/cures.md shows."""

import time

import numpy as np
from numba import njit, prange


@njit(fastmath={"reassoc"})
def distance(a, b):
    total = np.float32(0)
    for k in range(len(a)):
        total += (a[k] - b[k]) ** 2
    return total


@njit(parallel=True)
def assign(points, centres, labels):
    for i in prange(len(points)):
        nearest = np.inf
        for c in range(len(centres)):
            gap = distance(points[i], centres[c])
            if gap < nearest:
                nearest = gap
                labels[i] = c


@njit
def move(points, centres, labels):
    sums = np.zeros(centres.shape)
    for i in range(len(points)):
        for k in range(points.shape[1]):
            sums[labels[i], k] += points[i, k]
    counts = np.bincount(labels, minlength=len(centres))
    for c in range(len(centres)):
        for k in range(centres.shape[1]):
            centres[c, k] = sums[c, k] / max(counts[c], 1)


def main():
    random = np.random.default_rng(1)
    homes = random.random((24, 256), np.float32)
    points = homes[random.integers(0, 24, 8000)] + random.random((8000, 256), np.float32)
    labels = np.zeros(len(points), np.int64)

    def cluster(rounds):
        centres = points[:24].copy()
        for _ in range(rounds):
            assign(points, centres, labels)
            move(points, centres, labels)

    cluster(1)  # The first call compiles.
    began, runs = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < 4:
        cluster(10)
        runs += 1
    print(f"{1000 * spent / runs:.1f} ms a run, largest cluster {np.bincount(labels).max()}")


if __name__ == "__main__":
    main()
