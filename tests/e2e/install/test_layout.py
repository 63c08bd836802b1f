"""The check of the source's layout finds each kind of fault."""

import pytest
from support import DEBIAN_PYTHON, ROOT, execute

SOUND = {
    "docs/architecture.md": "Folders:\n\n    user/\n    ├─ high/\n    │  └─ inner/\n    └─ low/\n",
    "user/high/top.c": '#include "high/inner/middle.h"\n',
    "user/high/inner/middle.h": '#include "low/one.h"\n',
    "user/low/one.c": '#include "low/one.h"\n#include "low/two.h"\n',
    "user/low/one.h": "",
    "user/low/two.h": "",
}


def check(root, files, status):
    for name, text in (SOUND | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return execute(DEBIAN_PYTHON, ROOT / "mk/layout.py", cwd=root, status=status).stderr


def test_twenty_modules_that_include_downwards_pass(tmp_path):
    assert check(tmp_path, {f"user/low/more_{i}.c": "" for i in range(18)}, status=0) == ""


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"user/low/two.c": '#include "low/one.h"\n'}, "circle of includes"),
        ({"user/low/up.c": '#include "high/inner/middle.h"\n'}, "whose folder is above"),
        ({"user/new/one.c": ""}, "user/new/ is missing from the diagram"),
        ({"docs/architecture.md": SOUND["docs/architecture.md"] + "    └─ gone/\n"}, "user/gone/"),
        ({f"tests/test_{i}.py": "" for i in range(21)}, "tests/ holds 21 modules"),
    ],
)
def test_a_fault_is_named(tmp_path, files, complaint):
    [only] = check(tmp_path, files, status=1).splitlines()
    assert complaint in only
