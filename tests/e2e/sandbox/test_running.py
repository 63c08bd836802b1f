"""The sandbox runs a helper as its target would be run, or says why it cannot."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, execute, family, started

from .driver import AS_USER, DRIVER, REFUSED, WAIT, inside, program, refusal, with_mounts

pytestmark = pytest.mark.concurrent


def test_numba_compiles_and_starts_threads_in_it(python):
    setup = "import numba, numpy; add = numba.njit(parallel=True)(lambda x: (x + 1).sum())"
    with started(python, "-c", WAIT) as target:
        assert inside(target, "add(numpy.ones(9))", setup, flags=("-i", python)) == 18


def test_helper_has_the_targets_environment_and_directory(tmp_path):
    given = {"KEPT": "a b", "CHANGED": "1", "REMOVED": "1"}
    names = "('KEPT', 'CHANGED', 'REMOVED', 'OURS')"
    with started(DEBIAN_PYTHON, "-c", WAIT, env=given, cwd=tmp_path) as target:
        seen = inside(
            target,
            f"[os.getcwd(), *map(os.environ.get, {names})]",
            flags=("-e", "CHANGED=2", "-e", "REMOVED"),
            env={"OURS": "1"},
        )
    assert seen == [str(tmp_path), "a b", "2", None, None]


def test_an_interpreter_that_is_not_there_is_named(target):
    reason = "cannot run the target's interpreter, /nowhere/python: No such"
    assert reason in refusal(target, flags=("-i", "/nowhere/python"))


def test_streams_and_exit_status_come_through(target):
    code = "import sys; print(input().upper()); print('oops', file=sys.stderr); sys.exit(7)"
    result = execute(DRIVER, target.pid, "-c", code, input="text\n", status=7)
    assert (result.stdout, result.stderr) == ("TEXT\n", "oops\n")


@contextlib.contextmanager
def container(root, user_namespace):
    """Yields the pid of a Python whose read-only root has only /usr, /app and links."""
    script = f"""
        mount -t tmpfs -o mode=755 none {root}; cd {root}
        mkdir usr app; mount --rbind /usr usr; echo 'value = 42' > app/module.py
        ln -s usr/bin usr/lib usr/lib64 .
        mount -o remount,bind,ro {root}
    """
    enter = ("/usr/sbin/chroot", ".", "env", "--chdir=/app", DEBIAN_PYTHON, "-c", WAIT)
    flags = ("--pid", "--fork", "--uts", *(["--map-root-user"] if user_namespace else []))
    user = AS_USER if user_namespace else ()
    with started(*user, *with_mounts(script, *flags), *enter, cwd="/") as process:
        yield process, family(process.pid)[1]


@pytest.mark.parametrize("user_namespace", [False, True], ids=["rootful", "rootless"])
def test_helper_joins_a_container_and_outlives_it(shared, user_namespace):
    code = program(
        "[module.value, sorted(os.listdir('/')), os.getuid(), status('CapPrm'), bool(scratch)]",
        f"{WAIT}\nimport module, tempfile; scratch = tempfile.mkstemp()",
    )
    with container(shared, user_namespace) as (process, pid):
        namespace = os.readlink(f"/proc/{pid}/ns/user")
        with started(DRIVER, pid, "-c", code) as driver:
            helper = Path(f"/proc/{family(driver.pid)[-1]}")
            assert os.readlink(helper / "ns/user") == namespace
            assert helper.stat().st_uid == (61001 if user_namespace else 0)
            process.finish("\n")
            seen = json.loads(driver.finish("\n").stdout)
    assert seen == [42, "app bin dev lib lib64 proc usr".split(), 0, ["0" * 16], True]


def test_process_outside_the_capture_is_refused(target):
    with started(DEBIAN_PYTHON, "-c", WAIT) as other:
        assert "is not being profiled" in refusal(target, flags=("-o", other.pid))


def test_helper_does_not_run_without_the_targets_label(target, tmp_path):
    # The label is a stand-in, which no security module will accept.
    (tmp_path / "apparmor").mkdir()
    (tmp_path / "apparmor/current").write_text("jitline-test (enforce)\n")
    mounts = with_mounts(f"mount --bind {tmp_path} /proc/{target.pid}/attr")
    assert "cannot take on the target's security label" in refusal(target, wrapper=mounts)


def test_missing_capability_is_named(target):
    without = ("setpriv", "--bounding-set=-sys_admin")
    assert "CAP_SYS_ADMIN is missing\nIn a container" in refusal(target, wrapper=without)


def test_an_ordinary_user_is_told_to_use_sudo_for_a_process_with_other_mounts(shared):
    driver = shutil.copy(DRIVER, shared)
    with started("unshare", "--mount", *AS_USER, DEBIAN_PYTHON, "-c", WAIT, cwd=shared) as other:
        result = execute(*AS_USER, driver, other.pid, "-c", "pass", status=REFUSED, cwd=shared)
    assert "another container" in result.stderr
    assert "sudo" in result.stderr
