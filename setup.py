"""Builds the C program into the wheel, with the libraries that it needs beside it."""

import os
import re
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.dist import Distribution

ROOT = Path(__file__).parent


class BuildWithProgram(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:  # The package then finds build/jitline.
            goals = ["all"]
        else:
            goals = ["bundle", f"BUNDLE={Path(self.build_lib, 'jitline/native').absolute()}"]
        if subprocess.run(["make", "-s", f"-j{os.cpu_count()}", *goals], cwd=ROOT).returncode:
            raise SystemExit("jitline did not build: see the message above.")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r'"(.+)"', (ROOT / "include/version.h").read_text())[0],
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithProgram, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/python"}},
)
