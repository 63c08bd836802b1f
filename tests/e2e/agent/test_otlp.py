"""`jitline agent --otlp`, against the collector's real receiver and against a mock."""

import gzip
import re
import socket
import time
from collections import Counter

import pytest
from support import SHARED, execute, marked_line, wait_until
from support.agents import drain, running_agent
from support.cgroups import own_cgroup
from support.marks import matrix
from support.otlp import OTLP_PATH, MockCollector, message, real_collector
from support.pyroscope import Pyroscope
from support.servers import make_certificate

pytestmark = pytest.mark.concurrent

OTEL = "OTEL_EXPORTER_OTLP_"
CONTAINER_ID = "5e" * 32
POD_UID = "0b7c1f52-9d3e-4a68-b1c4-7e2f90a3d5c6"
SCRIPT = """\
import time
def work():
    end = time.process_time() + 0.4
    while time.process_time() < end:
        sum(range(1000))
work()
time.sleep(0.3)
"""


@pytest.mark.matrix
@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_the_collectors_receiver_gets_what_was_recorded(host, busy, tmp_path, compression):
    script, directory = tmp_path / "job.py", tmp_path / "agent"
    script.write_text(SCRIPT)
    began = time.time_ns()
    with real_collector() as collector, own_cgroup() as top:
        container = top.child(f"pod{POD_UID}/{CONTAINER_ID}")
        flags = ["--otlp", collector.url, "-F", 199, "--waits", "--arguments", "all"]
        with running_agent(host, directory, *flags, **{f"{OTEL}COMPRESSION": compression}) as agent:
            host.execute(*container.command(busy, 1.2, "--password=hunter2"))
            host.execute("/usr/bin/python3", script)
            recorded = agent.stop()
        totals = recorded["totals"]
        counts = {name: recorded.samples_with(name) for name in ("keep_busy", "work")}
        ended = time.time_ns()
        drain(host, directory, "--otlp", collector.url)
    samples = [it for it in collector.samples if int(it.profile["timeUnixNano"]) < ended]
    on_cpu = [it for it in samples if it.measure == ("samples", "count")]
    waits = [it for it in samples if it.measure == ("off_cpu", "nanoseconds")]

    assert len(on_cpu) + len(waits) == len(samples)
    assert sum(it.value for it in on_cpu) == totals["samples"] > 100
    assert sum(it.value for it in waits) / 1e9 == pytest.approx(totals["wait_s"], abs=1e-3)
    assert any(it.attributes["jitline.wait.cause"] == "sleep" for it in waits)
    for name, count in counts.items():
        named = [it for it in on_cpu if any(name in frame.function for frame in it.frames)]
        assert sum(it.value for it in named) == count > 0
    assert "hunter2" not in "".join(collector.lines) and "sink" not in "".join(collector.lines)
    for sample in on_cpu:
        assert sample.resource["host.name"] == socket.gethostname()
        assert int(sample.profile["period"]) == 10**9 // 199
        assert began < int(sample.profile["timeUnixNano"]) and int(sample.profile["durationNano"])
        assert sample.attributes["cpu.mode"] in ("user", "system", "interrupt")
    profiles = {id(it.profile): it.profile["profileId"] for it in samples}
    assert len(set(profiles.values())) == len(profiles)

    native = [it for it in on_cpu if it.frames[0].function == "keep_busy"]
    hottest = max(native, key=lambda it: it.value)
    leaf = hottest.frames[0]
    assert (leaf.file, leaf.type) == (str(SHARED / "busy.c"), "native")
    assert marked_line(SHARED / "busy.c", "busy") in {it.frames[0].line for it in native}
    build_id = re.search(r"Build ID: (\w+)", execute("readelf", "-n", busy).stdout)[1]
    assert leaf.mapping_attributes == {"process.executable.build_id.gnu": build_id}
    assert leaf.mapping["file"] == str(busy)
    assert int(leaf.mapping["memoryStart"]) <= leaf.address < int(leaf.mapping["memoryLimit"])
    assert hottest.resource["container.id"] == CONTAINER_ID
    assert hottest.resource["k8s.pod.uid"] == POD_UID
    assert hottest.resource["process.executable.name"] == "busy"

    lines = Counter()
    for sample in on_cpu:
        for frame in sample.frames:
            if frame.file == str(script) and frame.function.endswith("work"):
                lines[frame.type, frame.line] += sample.value
    assert lines.most_common(1)[0][0] == ("cpython", 5)


def test_the_standard_settings_are_obeyed(host, busy, tmp_path):
    own, client = (make_certificate(tmp_path / f"{name}.pem") for name in ("server", "client"))
    with MockCollector(own, client) as server:
        env = {
            f"{OTEL}ENDPOINT": f"{server.url}/not/this",
            f"{OTEL}PROFILES_ENDPOINT": f"{server.url}/as/is?a=b",
            f"{OTEL}HEADERS": "not=this",
            f"{OTEL}PROFILES_HEADERS": "Authorization=Basic%20YTpi= , x-team = a%2Cb",
            f"{OTEL}PROTOCOL": "grpc",
            f"{OTEL}PROFILES_PROTOCOL": "http/protobuf",
            f"{OTEL}COMPRESSION": "none",
            f"{OTEL}CERTIFICATE": own,
            f"{OTEL}CLIENT_CERTIFICATE": client,
            f"{OTEL}CLIENT_KEY": client,
            "OTEL_SERVICE_NAME": "shop",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=no,cloud.region=eu%20west,host.name=no",
        }
        flags = ["--otlp", "env", "--label", "host=node-1", "-F", 99]
        with running_agent(host, tmp_path / "agent", *flags, **env):
            host.execute(busy, 0.2, "--password=hunter2")
            wait_until(lambda: server.count("busy"), "a push arrives")
    for request in server.requests:
        assert request.path == "/as/is?a=b"
        assert request.headers["Content-Type"] == "application/x-protobuf"
        assert (request.headers["Authorization"], request.headers["x-team"]) == (
            "Basic YTpi=",
            "a,b",
        )
        assert not {"not", "Content-Encoding"} & set(request.headers)
        assert b"hunter2" not in request.body
    expected = {"service.name": "shop", "host.name": "node-1", "cloud.region": "eu west"}
    assert all(expected.items() <= attributes.items() for attributes, _ in server.resources)


@pytest.mark.parametrize("hanging", ["--push", *matrix("--otlp")])
def test_a_server_that_hangs_does_not_hold_up_the_other(host, busy, tmp_path, hanging):
    (tmp_path / "token").write_text("for-pyroscope\n")
    with Pyroscope() as pyroscope, MockCollector() as collector:
        slow, quick = (pyroscope, collector) if hanging == "--push" else (collector, pyroscope)
        slow.responsive.clear()
        flags = ["--push", pyroscope.url, "--otlp", collector.url, "-F", 99]
        flags += ["--token-file", tmp_path / "token"]
        with running_agent(host, tmp_path / "agent", *flags, **{f"{OTEL}TIMEOUT": 0}) as agent:
            with host.start(busy):
                wait_until(lambda: slow.requests and len(quick.requests) >= 3, "one goes on")
            assert len(slow.requests) == 1
            slow.responsive.set()
            agent.rotate()
            last = agent.recordings[-1].name
            wait_until(lambda: not list(agent.directory.glob(f"spool/{last}*")), "both catch up")
            wait_until(lambda: not agent.waiting, "the spool is empty")
            taken = agent.stop().samples_with("keep_busy")
    assert sum(profile.count("keep_busy") for profile in pyroscope.accepted) == taken
    samples = [sample for profile in pyroscope.accepted for sample in profile.samples]
    of_busy = sum(values[0] for _, values, labels in samples if labels["process"] == "busy")
    assert collector.count("busy") == of_busy >= taken > 0
    first = collector.requests[0]
    assert first.path == OTLP_PATH and "Authorization" not in first.headers
    assert first.headers["Content-Encoding"] == "gzip" and gzip.decompress(first.body)


def test_answers_are_retried_or_not_as_the_specification_says(host, busy, tmp_path):
    partial = message((1, message((1, 2), (2, b"too old"))))
    status = message((1, 13), (2, b"no \x1b[2Jroom"))
    answers = [
        ((200, {}, partial), "2 of its profiles rejected, as the server answered 200: too old"),
        ((500, {}, status), r"dropped: the server answered 500: no \x1b[2Jroom"),
        ((503, {"Retry-After": "2"}), "will try again: the server answered 503"),
    ]
    with MockCollector() as server, host.start(busy):
        server.answer = answers[0][0]
        with running_agent(host, tmp_path, "--otlp", server.url, "-F", 99) as agent:
            for server.answer, news in answers:
                agent.wait_for_log(news)
            server.answer = (200, {})
            put_off = next(request for request in server.requests if request.status == 503)
            wait_until(lambda: [it.body for it in server.requests].count(put_off.body) > 1, "again")
    place = server.requests.index(put_off)
    assert server.requests[place + 1].time - put_off.time >= 2
    bodies = [request.body for request in server.requests]
    assert all(bodies.count(body) == 1 for body in bodies[:place])


def test_a_request_that_outlasts_the_timeout_is_kept(host, busy, tmp_path):
    with MockCollector() as server:
        server.responsive.clear()
        env = {f"{OTEL}ENDPOINT": f"{server.url}/base/", f"{OTEL}TIMEOUT": 300}
        with running_agent(host, tmp_path, "--otlp", "env", "-F", 99, **env) as agent:
            host.execute(busy, 0.1)
            agent.wait_for_log("will try again")
            assert "timed out" in agent.log and agent.waiting
            wait_until(lambda: server.requests, "the request is seen")
    assert server.requests[0].path == f"/base{OTLP_PATH}"


@pytest.mark.parametrize(
    ("url", "settings", "complaint"),
    [
        ("", {"PROTOCOL": "grpc"}, "is grpc, but jitline sends only http/protobuf"),
        ("", {"PROFILES_COMPRESSION": "zstd"}, "PROFILES_COMPRESSION takes gzip or none"),
        ("", {"TIMEOUT": "10s"}, "milliseconds"),
        ("", {"HEADERS": "hunter2"}, "HEADERS is malformed"),
        ("", {"HEADERS": "key=hunter2%0D%0AOther: b"}, "what no header can"),
        ("", {"CLIENT_KEY": "key"}, "needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
        ("", {"CLIENT_CERTIFICATE": "missing"}, "cannot read the client's certificate"),
        ("env", {}, "needs OTEL_EXPORTER_OTLP_ENDPOINT"),
        ("http://collector.invalid", {"HEADERS": "api-key=hunter2"}, "--allow-plain-http"),
        ("collector.invalid:4317", {}, "the address of an OpenTelemetry collector"),
    ],
)
def test_bad_settings_stop_the_agent_at_once(host, tmp_path, url, settings, complaint):
    with MockCollector() as server:
        env = {OTEL + name: value for name, value in settings.items()}
        env |= {"http_proxy": server.url, "no_proxy": ""}
        command = ["agent", "--dir", tmp_path, "--otlp", url or server.url]
        log = host.jitline(*command, env=env, cwd=tmp_path, status=1).stderr
    assert complaint in log and "hunter2" not in log
    assert not server.requests and not list(tmp_path.glob("*.jitline"))
