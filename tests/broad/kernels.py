"""Makes one library compile many of its Numba kernels: `kernels.py LIBRARY`."""

import os
import subprocess
import sys

import numpy as np

RANDOM = np.random.default_rng(0)


def numba():
    """Whether they pass is not the point: some assert that there is no debug information."""
    share = os.environ["JITLINE_TEST_SHARE"]
    subprocess.run([sys.executable, "-m", "numba.runtests", "--random", share], check=False)


def umap():
    import scipy.sparse
    from umap import UMAP

    points = RANDOM.random((300, 8), dtype=np.float32)
    for options in ({}, {"densmap": True}, {"output_metric": "haversine", "metric": "cosine"}):
        UMAP(n_epochs=20, **options).fit(points)
    approximate = UMAP(n_epochs=20, force_approximation_algorithm=True).fit(points)
    approximate.inverse_transform(approximate.transform(points[:20] + 0.01))
    sparse = scipy.sparse.random(300, 40, density=0.2, format="csr", random_state=0)
    UMAP(n_epochs=20, force_approximation_algorithm=True).fit(sparse, np.arange(300) % 3)


def pandas():
    import pandas as pd

    table = pd.DataFrame(RANDOM.random((200, 3)), columns=list("abc"))
    groups = table.groupby(np.arange(200) % 7)
    for parallel in (False, True):
        engine = {"engine": "numba", "engine_kwargs": {"parallel": parallel}}
        for subject in (table.rolling(5), table.expanding(), groups):
            for method in ("sum", "mean", "var", "min"):
                getattr(subject, method)(**engine)
        for method in ("single", "table"):
            table.ewm(com=0.5, method=method).mean(**engine)
            table.rolling(5, method=method).apply(lambda x: x.sum(), raw=True, **engine)
        groups.agg(lambda values, index: values.max(), **engine)
        groups.transform(lambda values, index: values - values.mean(), **engine)
        table.apply(lambda x: x * 2, raw=True, **engine)
    table.apply(lambda row: row["a"] + row["b"], axis=1, engine="numba")


def datashader():
    import datashader as ds
    import pandas as pd
    import xarray
    from datashader import transfer_functions

    table = pd.DataFrame(RANDOM.random((500, 3)), columns=list("xyz"))
    table["kind"] = pd.Categorical(np.arange(500) % 3)
    canvas = ds.Canvas(40, 30)
    for reduction in (ds.count(), ds.mean("z"), ds.max_n("z", 2), ds.by("kind", ds.sum("z"))):
        canvas.points(table, "x", "y", reduction)
        canvas.line(table, "x", "y", reduction, line_width=1)
    canvas.area(table, "x", "y", ds.std("z"))
    canvas.trimesh(table[list("xyz")], pd.DataFrame(RANDOM.integers(0, 500, (50, 3))))
    grid = xarray.DataArray(RANDOM.random((50, 50)), [("y", range(50)), ("x", range(50))], name="z")
    canvas.raster(grid)
    canvas.quadmesh(grid)
    image = transfer_functions.shade(canvas.points(table, "x", "y"))
    transfer_functions.stack(image, transfer_functions.dynspread(image))


globals()[sys.argv[1]]()
