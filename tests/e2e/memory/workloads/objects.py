"""Keeps a large object to its end, which only the interpreter's shutdown frees."""

kept = b"x" * 100_000_000  # @kept
freed = len(b"y" * 50_000_000)  # @freed
