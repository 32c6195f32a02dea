"""New Python environments outside the checkout, and running in them as a user who is not root."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from tests.support import ROOT
from tornlog.sandbox.conda import install_from_conda

NOBODY = 65534


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return succeed(find_uv_bin(), "--no-config", *arguments, **options)


def copy_checkout(folder):
    """A repository of the files as they are now, committed or not."""
    listed = succeed("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    unconfigured = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for command in ("init", "add .", "-c user.name=test -c user.email= commit -m test"):
        succeed("git", *command.split(), cwd=folder, env=unconfigured)
    return folder


def _link(source, destination):
    with suppress(OSError):
        return os.link(source, destination)
    return shutil.copy2(source, destination)


def python_for_all(version, folder):
    """The system's, or conda-forge's. Our cache is private, so that one is linked out of it."""
    if (system := Path("/usr/bin", f"python{version}")).exists():
        return system
    entry = install_from_conda("python", version, [f"python {version}.*"], lambda line: None)
    idle = shutil.ignore_patterns("include", "share", "man", "terminfo", "idlelib", "t[ck]*[0-9]")
    shutil.copytree(entry, folder, symlinks=True, ignore=idle, copy_function=_link)
    return folder / "bin" / "python"


def needs_on(platform, version):
    """What tornlog depends on there. It fails if one of them has no wheel for that platform."""
    there = ("--python-platform", platform, "--python-version", version, "--only-binary", ":all:")
    plain = ("--no-header", "--no-annotate", "--python", sys.executable)
    return uv("pip", "compile", ROOT / "pyproject.toml", *there, *plain).split()


class Environment(NamedTuple):
    folder: Path
    home: Path

    @classmethod
    def make(cls, folder, version):
        python = python_for_all(version, folder / "python")
        succeed(python, "-m", "venv", "--without-pip", folder / "venv")
        (home := folder / "home").mkdir()
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        return cls(folder / "venv", home)

    @property
    def python(self):
        return self.folder / "bin" / "python"

    def run(self, program, *arguments):
        """With none of our settings or targets, and with the environment not even on PATH."""
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        settings = {
            "PATH": os.defpath,
            "HOME": self.home,
            "PYTHONPYCACHEPREFIX": self.home / ".py",
        }
        command = [self.folder / "bin" / program, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.home, env=settings, capture_output=True, text=True, **user
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done
