"""What the tests of perf maps share."""

import contextlib
from pathlib import Path


@contextlib.contextmanager
def perf_map_of(process):
    path = Path(f"/tmp/perf-{process.pid}.map")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
