"""Spends its time in pandas and NumPy, on one call a line."""

import numpy as np
import pandas as pd

ROWS = 300_000
rng = np.random.default_rng(0)
table = pd.DataFrame({"v": rng.random(ROWS), "s": rng.integers(0, 999, ROWS).astype(str)})


def spread(window):
    return window.max() - window.min()  # @spread


def step():
    table.v.rolling(100).apply(spread, raw=True, engine="numba")  # @Rolling.apply
    table.s.str.zfill(5)  # @StringMethods.zfill
    table.sort_values("v")  # @DataFrame.sort_values
    np.random.rand(10 * ROWS)  # @np.random.rand


step()
print("ready", flush=True)
while True:
    step()
