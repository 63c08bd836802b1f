"""The helper that recovers lines: see docs/internals/line-recovery.md.

It starts in `service.serve()`.
"""


class Failure(Exception):
    """Why a function gets no lines, worded to follow "has no lines: "."""
