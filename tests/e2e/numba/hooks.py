"""Runs Python with the hook, and without jitline."""

import shutil

from support import ROOT, environment


def make_hook(directory):
    """The directory that `jitline run` puts on PYTHONPATH."""
    hook = directory / "hook"
    shutil.copytree(ROOT / "user/python/jitline", hook / "jitline-package")
    shutil.copy(ROOT / "user/python/hook/sitecustomize.py", hook)
    (hook / "notes").touch()
    return hook


def hooked(hook, *path, **extra):
    return environment(PYTHONPATH=":".join(map(str, (hook, *path))), **extra)
