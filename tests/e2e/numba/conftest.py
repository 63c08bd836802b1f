"""Fixtures for the tests of Numba's lines."""

import json

import pytest
from support import recording, run, started
from support.marks import matrix

from .hooks import make_hook


@pytest.fixture(scope="module", params=["run", *matrix("record")])
def capture(request, tmp_path_factory):
    """Profiles a workload, and gives the profile and what the workload measured."""

    def capture(*command, **options):
        directory = tmp_path_factory.mktemp(request.param)
        if request.param == "run":
            profile = run(directory, *command, flags=["-q"], input="\n", **options)
            measured = profile.result.stdout.splitlines()[-1]
        else:
            with started(*command, **options) as target, recording(directory, target) as profile:
                target.tell()
                measured = target.read_line()
        return profile, json.loads(measured)

    return capture


@pytest.fixture
def hook(tmp_path):
    return make_hook(tmp_path)
