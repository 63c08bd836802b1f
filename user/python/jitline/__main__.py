"""The `jitline` command of a pip installation, and `python -m jitline`."""

from __future__ import annotations

import os
import signal
import sys

from . import program

ANNOTATE_USAGE = """\
Usage: python -m jitline annotate [OPTIONS] -- SCRIPT [ARG...]
       python -m jitline annotate [OPTIONS] -- -m MODULE [ARG...]
Profile a script or module on this interpreter. The options are those of 'jitline run'."""


def annotate(arguments: list[str]) -> list[str]:
    """The arguments of the `jitline run` that does the same."""
    if arguments[:1] in (["-h"], ["--help"]):
        print(ANNOTATE_USAGE)
        sys.exit(0)
    split = arguments.index("--") if "--" in arguments else -1
    options, command = arguments[: max(split, 0)], arguments[split + 1 :]
    if not command:
        print(f"jitline: no script to annotate\n{ANNOTATE_USAGE}", file=sys.stderr)
        sys.exit(2)
    return ["run", *options, "--", sys.executable, *command]


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["annotate"]:
        arguments = annotate(arguments[1:])
    # Python ignores these, and the profiled command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(program.locate(), ["jitline", *arguments])
    except (program.Error, OSError) as error:
        sys.exit(f"jitline: {error}")


if __name__ == "__main__":
    main()
