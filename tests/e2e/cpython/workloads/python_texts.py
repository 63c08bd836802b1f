"""Asks python_fit.c about the code of standard modules: with their own text, and with edits.

python_texts.py PYTHON_FIT DIRECTORY
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

MODULES = "argparse ast calendar dataclasses difflib enum inspect pickle statistics tarfile typing"
EDITS = {
    "number": (r"(?<= == )\d\b(?!\.)", lambda found: str((int(found[0]) + 5) % 10)),
    "name": (r"\bisinstance\(", lambda found: "hasfeature("),
    "moved": (r"\A", lambda found: "\n"),
}

command = [sys.argv[1], os.path.realpath(sys.executable), str(os.getpid())]
judge = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1)


def functions(code):
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            if constant.co_name != "__annotate__":  # It is never sampled.
                yield constant
            yield from functions(constant)


def fits(code, path):
    table = code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable
    print(f"{id(code)} {id(table)} {code.co_firstlineno}\t{code.co_name}\t{path}", file=judge.stdin)
    return judge.stdout.readline() == "fits\n"


def essence(code):
    constants = [it for it in code.co_consts if not isinstance(it, types.CodeType)]
    return code.co_code, code.co_names, constants, code.co_firstlineno


results = {name: [] for name in ("untouched", *EDITS)}
edited = Path(sys.argv[2], "edited.py")
for module in MODULES.split():
    path = next(Path(sysconfig.get_path("stdlib")).glob(f"{module}.py"), None)
    text = path.read_text() if path else ""
    codes = list(functions(compile(text, module, "exec")))
    results["untouched"] += [fits(code, path) for code in codes]
    for name, edit in EDITS.items():
        edited.write_text(re.sub(*edit, text))
        others = functions(compile(edited.read_text(), module, "exec"))
        changed = (old for old in codes if essence(old) != essence(next(others)))
        results[name] += [fits(code, edited) for code in changed]
print(json.dumps({name: [sum(all_), len(all_)] for name, all_ in results.items()}))
