"""Which files jitline reads for a target: the ones it mapped, in its root, with its rights."""

import http.server
import os
import re
import shutil
import stat
import tempfile
import threading
from pathlib import Path

import pytest
from support import SHARED, cpu, execute, jitline, record, started

BUSY = SHARED / "busy.c"
LONG_AGO = (1e9, 1e9)


@pytest.fixture
def place():
    """A directory that any user can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def static(build):
    """It says that its source is /src/busy.c, and needs no other file."""
    return build(SHARED / "busy.c", "-static", f"-ffile-prefix-map={SHARED}=/src")


def busy_line(profile):
    (row,) = (row for row in profile.lines_at(BUSY, "busy") if row["function"] == "keep_busy")
    assert cpu(row) > 0.5 * cpu(profile["totals"])
    return row


def strip(program, directory):
    """Returns a stripped copy that links to its debug file, and that file."""
    copy, debug = directory / "busy", directory / "busy.debug"
    execute("objcopy", "--only-keep-debug", program, debug)
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, copy)
    return copy, debug


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_a_binary_that_is_gone_is_read_from_its_mapping(build, busy, tmp_path, replaced):
    program = shutil.copy(busy, tmp_path)
    with started(program) as process:
        os.unlink(program)
        if replaced:
            shutil.copy(build(SHARED / "busy.c", "-Dkeep_busy=impostor"), program)
        assert "sink" in busy_line(record(tmp_path, process, 0.3))["source"]


def test_in_a_chroot_debug_files_and_source_are_the_chroots(static, place, tmp_path):
    for name in "bin", "src":
        (place / name).mkdir()
    strip(static, place / "bin")
    (place / "src/busy.c").write_text(BUSY.read_text().replace("sink", "drain"))
    os.utime(place / "src/busy.c", LONG_AGO)
    with started("chroot", place, "/bin/busy") as process:
        row = busy_line(record(tmp_path, process, 0.3))
    assert (row["file"], row["source"].split()[0]) == ("/src/busy.c", "drain")


@pytest.mark.parametrize("link", ["{}", "../../../../../../..{}"], ids=["absolute", "climbing"])
def test_a_link_does_not_lead_out_of_the_targets_root(static, place, tmp_path, link):
    (place / "src").mkdir()
    (place / "src/busy.c").symlink_to(link.format(BUSY))
    assert (place / "src/busy.c").read_text() == BUSY.read_text()
    shutil.copy(static, place)
    with started("chroot", place, "/busy") as process:
        assert busy_line(record(tmp_path, process, 0.3))["source"] is None


@pytest.mark.parametrize(("mode", "shown"), [(0o644, True), (0o640, False)])
def test_source_is_read_with_the_targets_rights(static, place, tmp_path, mode, shown):
    (place / "src").mkdir()
    os.chmod(shutil.copy2(BUSY, place / "src"), mode)
    shutil.copy(static, place)
    with started("chroot", "--userspec=65534:65534", "--groups=65534", place, "/busy") as process:
        assert (busy_line(record(tmp_path, process, 0.3))["source"] is not None) == shown


@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR], ids=["fifo", "device"])
def test_a_fifo_or_device_is_not_read(static, place, tmp_path, kind):
    (place / "src").mkdir()
    os.mknod(place / "src/busy.c", kind | 0o666, os.makedev(1, 5))  # as /dev/zero
    os.utime(place / "src/busy.c", LONG_AGO)
    shutil.copy(static, place)
    with started("chroot", place, "/busy") as process:
        assert busy_line(record(tmp_path, process, 0.3))["source"] is None


@pytest.fixture
def debug_server(busy, tmp_path):
    """A debuginfod server on loopback that has the debug file of its stripped `program`."""
    program, debug = strip(busy, tmp_path)
    build_id = re.search(r"Build ID: (\w+)", execute("readelf", "-n", busy).stdout)[1]
    files = {f"/buildid/{build_id}/debuginfo": debug.read_bytes()}
    debug.unlink()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.program, server.files, server.requests = program, files, []
        server.settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in server.settings.items():
                patch.setenv(name, value)
            yield server
        server.shutdown()


def test_debuginfod_is_asked_only_with_the_flag(debug_server, tmp_path):
    with started(debug_server.program) as process:
        assert not record(tmp_path, process, 0.2).functions("keep_busy")
        assert debug_server.requests == []
        assert "sink" in busy_line(record(tmp_path, process, 0.3, ["--debuginfod"]))["source"]


def test_a_servers_file_for_another_build_is_not_used(debug_server, build, tmp_path):
    (path,) = debug_server.files
    debug_server.files[path] = build(SHARED / "busy.c", "-Dkeep_busy=impostor").read_bytes()
    with started(debug_server.program) as process:
        profile = record(tmp_path, process, 0.2, ["--debuginfod"])
    assert path in debug_server.requests
    assert not profile.functions("impostor")


def test_debuginfod_without_a_server_is_explained():
    settings = {"DEBUGINFOD_URLS": ""}
    result = jitline("record", "--debuginfod", "-p", os.getpid(), env=settings, status=1)
    assert "DEBUGINFOD_URLS" in result.stderr
