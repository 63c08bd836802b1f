"""`jitline agent --push`, against a loopback server that decodes what it is sent."""

import base64
import re
import socket
import time
import uuid
from pathlib import Path

import pytest
from support import family, wait_until
from support.agents import drain, running_agent
from support.cgroups import own_cgroup
from support.pyroscope import PUSH_PATH, Pyroscope
from support.servers import make_certificate

pytestmark = pytest.mark.concurrent


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "server.pem")


def pushed_count(server, function=None):
    return sum(profile.count(function) for profile in server.accepted)


def test_samples_arrive_over_tls_with_their_labels_and_headers(host, busy, certificate, tmp_path):
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbffirst.token\r\n")
    began = time.time_ns()
    with Pyroscope(certificate) as server:
        flags = ["--push", f"{server.url}/behind/proxy/", "--ca-file", certificate, "-F", 99]
        flags += ["--token-file", token, "--tenant", "team-a", "--label", "region=eu west"]
        with running_agent(host, tmp_path / "agent", *flags) as agent:
            host.execute(busy, 0.3, "--password=hunter2")
            wait_until(lambda: pushed_count(server, "keep_busy"), "a push arrives")
            (tmp_path / "next").write_text("second")
            (tmp_path / "next").rename(token)
            host.execute(busy, 0.2)
            agent.rotate(2)
            wait_until(
                lambda: "second" in server.requests[-1].headers["Authorization"], "it rereads"
            )
            recorded = agent.stop()

    first = server.requests[0]
    assert first.path == f"/behind/proxy{PUSH_PATH}"
    assert first.headers["Content-Type"] == "application/proto"
    assert first.headers["Authorization"] == "Bearer first.token"
    assert first.headers["X-Scope-OrgID"] == "team-a"
    assert pushed_count(server, "keep_busy") == recorded.samples_with("keep_busy")
    for profile in server.accepted:
        assert profile.labels["__name__"] == "process_cpu"
        assert profile.labels["host"] == socket.gethostname()
        assert profile.labels["region"] == "eu west"
        assert profile.labels["service_name"]
        assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")]
        assert profile.period_type == ("cpu", "nanoseconds")
        assert began < profile.start_ns < time.time_ns() and profile.length_ns > 0
        assert str(uuid.UUID(profile.sent_id)) == profile.sent_id
        assert b"hunter2" not in profile.raw
        for stack, (count, cpu_ns), labels in profile.samples:
            assert cpu_ns == pytest.approx(count * 1e9 / 99, abs=1)
            assert set(labels) == {"process", "category", "mode"}
            assert "keep_busy" not in stack or labels["process"] == "busy"


def test_a_certificate_that_nobody_vouches_for_is_sent_nothing(host, busy, certificate, tmp_path):
    with Pyroscope(certificate) as server:
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99) as agent:
            host.execute(busy, 0.1)
            agent.wait_for_log("--ca-file")
            assert agent.waiting and not server.requests


def test_nothing_is_lost_while_the_server_is_down(host, busy, tmp_path):
    server = Pyroscope()
    token = tmp_path / "token"
    token.write_text("secret\n")
    flags = ["--push", server.url, "-F", 99, "--user", "1234", "--token-file", token]
    with running_agent(host, tmp_path / "agent", *flags) as agent:
        host.execute(busy, 0.2)
        agent.wait_for_log("cannot push, and will try again")
        agent.rotate(2)
        with server:
            agent.wait_for_log("pushing works again")
            wait_until(lambda: not agent.waiting, "the spool is empty")
            recorded = agent.stop()
    assert pushed_count(server, "keep_busy") == recorded.samples_with("keep_busy") > 0
    assert agent.log.count("cannot push") == 1 and "secret" not in agent.log
    password = base64.b64encode(b"1234:secret").decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {password}"


def test_a_hanging_server_holds_up_neither_sampling_nor_the_end(host, busy, tmp_path):
    with Pyroscope() as server:
        server.responsive.clear()
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99) as agent:
            host.execute(busy, 0.1)
            wait_until(lambda: server.requests, "a request hangs")
            host.execute(busy, 0.4)
            statuses = {
                Path(f"/proc/{pid}/comm").read_text().strip(): Path(
                    f"/proc/{pid}/status"
                ).read_text()
                for pid in family(agent.process.outer_pid)
            }
            recorded = agent.stop()
        assert recorded.seconds_in("keep_busy") > 0.3
        taken = recorded.samples_with("keep_busy")
        server.responsive.set()
        drain(host, tmp_path, "--push", server.url)
    assert pushed_count(server, "keep_busy") == taken
    for name in ("jitline-worker", "jitline-push"):
        assert re.search(r"CapPrm:\s0+\n", statuses[name])


def test_retries_back_off_and_obey_the_server(host, busy, tmp_path):
    with Pyroscope() as server:
        server.answer = (503, {"Retry-After": "3"})
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99):
            host.execute(busy, 0.1)
            wait_until(lambda: server.requests, "a push is put off")
            server.answer = (500, {})
            wait_until(lambda: len(server.requests) >= 3, "there are two more tries")
    first, second, third = server.requests[:3]
    assert second.time - first.time >= 3 and third.time - second.time >= 2


def test_a_request_that_is_always_over_a_limit_does_not_block_the_rest(host, busy, tmp_path):
    with Pyroscope() as server, own_cgroup() as top:
        server.over_quota = {"greedy.service"}
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99) as agent:
            host.execute(*top.child("greedy.service").command(busy, 0.1))
            agent.wait_for_log("over a limit, and will be tried again: the server answered 429")
            host.execute(*top.child("modest.service").command(busy, 0.1))
            wait_until(
                lambda: "modest.service" in (it.labels["service_name"] for it in server.accepted),
                "a later push arrives",
            )
            limited = next(request.body for request in server.requests if request.status == 429)
            server.over_quota = set()
            wait_until(
                lambda: any((it.body, it.status) == (limited, 200) for it in server.requests),
                "it is taken once the limit is raised",
            )


def test_cgroups_that_share_a_name_or_come_and_go_are_one_series(host, busy, tmp_path):
    names = ["a.slice/web.service", "b.slice/web.service", "c1" * 32, "c2" * 32]
    names += [f"session-{number}.scope" for number in (7, 8, 9)] + [
        "run-u1.service",
        "run-u2.service",
    ]
    with Pyroscope() as server, own_cgroup() as top:
        flags = ["--push", server.url, "--rotate", "1m", "-F", 499, "--cgroup", top.directories[0]]
        with running_agent(host, tmp_path, *flags) as agent:
            for name in names:
                host.execute(*top.child(name).command(busy, 0.05))
            recorded = agent.stop()
        drain(host, tmp_path, "--push", server.url)
    services = sorted(it.labels["service_name"] for it in server.accepted if it.count("keep_busy"))
    assert services == ["run.service", "session.scope", "unnamed", "web.service"]
    assert pushed_count(server, "keep_busy") == recorded.samples_with("keep_busy")


def test_a_request_that_can_never_succeed_does_not_block_the_rest(host, busy, tmp_path):
    with Pyroscope() as server:
        server.answer = (400, {})
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99) as agent:
            host.execute(busy, 0.1)
            agent.wait_for_log("a push was dropped: the server answered 400")
            server.answer = (200, {})
            host.execute(busy, 0.1)
            wait_until(lambda: server.accepted, "a later push arrives")
    assert [request.body for request in server.requests].count(server.requests[0].body) == 1


def test_a_redirect_is_not_followed(host, busy, tmp_path):
    with Pyroscope() as server, Pyroscope() as elsewhere:
        server.answer = (307, {"Location": elsewhere.url + PUSH_PATH})
        with running_agent(host, tmp_path, "--push", server.url, "-F", 99) as agent:
            host.execute(busy, 0.1)
            agent.wait_for_log("Redirects are not followed")
    assert not elsewhere.requests


def test_a_token_goes_over_plain_http_to_loopback_or_when_allowed(host, tmp_path):
    (tmp_path / "token").write_text("token\n")
    with Pyroscope() as server, Pyroscope() as proxy:
        # The proxy is all that is connected to for the second, and must not see the first.
        env = {"http_proxy": proxy.url, "no_proxy": ""}
        routes = {server: [server.url], proxy: ["http://profiles.invalid", "--allow-plain-http"]}
        for receiver, route in routes.items():
            assert not proxy.requests
            flags = ["--token-file", tmp_path / "token", "-F", 999, "--push", *route]
            with running_agent(host, tmp_path / "agent", *flags, **env):
                with host.start("sh", "-c", "while :; do :; done"):
                    (request, *_) = wait_until(lambda it=receiver: it.requests, "it has pushed")
            assert request.headers["Authorization"] == "Bearer token"


def test_a_full_spool_drops_its_oldest_requests(host, busy, tmp_path):
    (tmp_path / "spool").mkdir()
    old = [tmp_path / f"spool/2020010{day}T000000.000Z.jitline.0000.push" for day in (1, 2, 3)]
    for path in old:
        path.write_bytes(bytes(100 << 10))
    with Pyroscope() as server:
        server.answer = (503, {})
        flags = ["--push", server.url, "--spool-size", "250K"]
        with running_agent(host, tmp_path, *flags) as agent:
            agent.wait_for_log("the spool is full")
            assert [path.exists() for path in old] == [False, True, True]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--token-file", "missing"], "cannot read the token in missing"),
        (["--token-file", "two lines"], "does not hold a token"),
        (["--ca-file", "missing"], "cannot read the certificates"),
        (["--tenant", "a\r\nX-Other: b"], "printable"),
        (["--push", "http://profiles.invalid", "--token-file", "token"], "unencrypted"),
        (["--push", "http://127.0.0.1.invalid", "--token-file", "token"], "unencrypted"),
        (["--push", "http://user:password@profiles.invalid"], "--allow-plain-http"),
        (["--push", "file:///nowhere"], "the address of a Pyroscope server"),
    ],
)
def test_bad_settings_stop_the_agent_at_once(host, tmp_path, flags, complaint):
    (tmp_path / "two lines").write_text("token\nX-Other: b\n")
    (tmp_path / "token").write_text("token\n")
    with Pyroscope() as server:
        command = ["agent", "--dir", "agent", "--push", server.url, *flags]
        assert complaint in host.jitline(*command, cwd=tmp_path, status=1).stderr
    assert not server.requests and not list(tmp_path.glob("agent/*.jitline"))
