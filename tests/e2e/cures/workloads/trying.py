"""Calls jitline.try_cures as a user would, and prints what it gives as JSON."""

import dataclasses
import json
import sys

import kernels
import numpy as np
from numba import njit
from numba.typed import List

import jitline


def tried(function, *arguments, **keywords):
    try:
        cures = jitline.try_cures(function, *arguments, **keywords)
    except jitline.Error as error:
        return {"error": str(error)}
    rows = {"+".join(sorted(cure.codes)): dataclasses.asdict(cure) for cure in cures}
    return {"rows": rows, "text": repr(cures), "html": cures._repr_html_()}


def both():
    return tried(kernels.chi_squared, kernels.A, kernels.B)


def written():
    out = np.zeros_like(kernels.A)
    return {**tried(kernels.blend, kernels.A, kernels.B, out=out), "is_untouched": not out.any()}


def views():
    return tried(kernels.dot, kernels.A[::2], kernels.B[::2])


def cured():
    return tried(kernels.blend_cured, kernels.A, kernels.B, kernels.OUT)


@njit
def noisy(parts, scale=2.0):
    total = np.random.random()
    for part in parts:
        for i in range(len(part)):
            total += part[i] * scale
    return total


def containers():
    return tried(noisy, List([np.arange(2000.0), np.arange(1000.0)]))


@njit
def from_the_end(a, out, shift):
    for i in range(len(out)):
        out[i] = a[i + shift]


def negative():
    return tried(from_the_end, np.arange(1.0, 100_001), np.zeros(1000), -90_000)


def refused():
    return [tried(len, [1]), tried(kernels.dot, "text", 1)]


print(json.dumps(globals()[sys.argv[1]]()))
