"""Where the BPF program cannot or must not run, reduced mode does, and says why."""

import pytest
from support import SHARED, run
from support.namespaces import pid_namespace

KERNELS = {
    "verifier": ({"KERNEL_REFUSES": 1}, "the kernel refused the sampler (R9 !read_ok)"),
    "old": ({"KERNEL_RELEASE": "5.15.0-91-generic"}, "5.15.0-91-generic is too old"),
    "lock-up": ({"KERNEL_RELEASE": "6.2.0-39-generic"}, "6.2.0-39-generic can lock up"),
}


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request, build):
    """The environment that stands in for it, and what jitline must say."""
    settings, reason = KERNELS[request.param]
    return settings | {"LD_PRELOAD": build(SHARED / "other_kernel.c", "-shared", "-fPIC")}, reason


def test_run_falls_back_to_reduced_mode(kernel, busy, tmp_path):
    env, reason = kernel
    profile = run(tmp_path, busy, 0.3, env=env)
    assert profile["capture"]["mode"] == "reduced"
    (note,) = (note for note in profile["notes"] if note["code"] == "reduced_mode")
    assert reason in note["message"]
    assert profile.seconds_at(SHARED / "busy.c", "busy") > 0.1


def test_a_survey_is_refused_with_the_reason(kernel, tmp_path):
    env, reason = kernel
    with pid_namespace() as host:
        assert (
            reason in host.jitline("record", "-a", "-d", 1, cwd=tmp_path, env=env, status=1).stderr
        )
