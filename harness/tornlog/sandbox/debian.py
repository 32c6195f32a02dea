"""Debian packages, unpacked into the cache and never installed.

apt runs with state of its own, and checks each package against Debian's signed index. Programs
are then pointed at the unpacked loader and libraries, so those of one release run on another.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tornlog.core.errors import Unavailable
from tornlog.core.target import Say
from tornlog.sandbox.cache import entry_of, fill_entry
from tornlog.sandbox.host_tools import patchelf, run_tool

MIRROR_SETTING = "TORNLOG_DEBIAN_MIRROR"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_VERSION_FILE = "package-version"
_HOOKS = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")
_SETTINGS = """
Debug::NoLocking "true"; APT::Install-Recommends "false"; Acquire::Languages "none";
APT::Update::Error-Mode "any"; APT::Default-Release ""; Acquire::Retries "3";
APT::Get::AllowUnauthenticated "false"; Acquire::AllowInsecureRepositories "false";
APT::Sandbox::User "root";
#clear DPkg::Pre-Invoke;
#clear DPkg::Post-Invoke;
""" + "".join(f"#clear APT::Update::{hook};\n" for hook in _HOOKS)


@dataclass(frozen=True)
class DebianPackages:
    name: str
    """Of the cache entry."""
    release: str
    """A code name, such as `trixie`."""
    packages: tuple[str, ...]
    """Fetched with all that they depend on, down to the C library. The first gives the version."""
    programs: tuple[str, ...]
    """Glob patterns, from the tree's root, of the programs to relocate. Scripts are passed over."""
    library_folders: tuple[str, ...] = ("usr/lib",)
    """Searched before the tree's usual ones."""

    @property
    def tree(self) -> Path:
        """Holds `usr/`, once installed."""
        return entry_of(self.name, self.release)

    def version(self) -> str | None:
        """Upstream's part of the version, or None if nothing is installed."""
        try:
            whole = (self.tree / _VERSION_FILE).read_text(encoding="utf-8")
        except OSError:
            return None
        return re.split(r"[-+~\s]", whole.split(":")[-1])[0]

    def install(self, say: Say) -> None:
        fill_entry(self.name, self.release, lambda folder: _fill(self, folder, say))


def mirrors() -> list[str]:
    """The setting, or else those of apt's sources that may be Debian's archive, likeliest first."""
    if chosen := os.environ.get(MIRROR_SETTING):
        return [chosen]
    shape = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    listed = run_tool("apt-get", "indextargets", "--no-release-info", "--format", shape)
    sources = re.findall(r"^(\S+) [a-z]+ main$", listed, re.MULTILINE)
    likely = [uri for uri in dict.fromkeys(sources) if "debian" in uri]
    if not sources:
        raise Unavailable(f"apt knows no Debian mirror here; set {MIRROR_SETTING} to one")
    return likely or sources[:1]


def _download(wanted: DebianPackages, state: Path, say: Say) -> list[Path]:
    if not _KEYRING.exists():
        raise Unavailable(f"packages cannot be verified without {_KEYRING}")
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    (state / "apt.conf").write_text(_SETTINGS)
    places = {
        "State::lists": "lists",
        "State::status": "status",
        "State::extended_states": "extended",
        "Cache": "cache",
        "Cache::archives": "cache/archives",
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "empty",
        "Etc::preferences": "preferences",
        "Etc::preferencesparts": "empty",
    }
    apt = ["apt-get", "-qq", "-y", "-c", str(state / "apt.conf")]
    apt += [f"-oDir::{key}={state / place}" for key, place in places.items()]
    say(f"reading the package index of Debian {wanted.release}")
    failures = []
    for mirror in mirrors():
        source = f"deb [signed-by={_KEYRING}] {mirror} {wanted.release} main\n"
        (state / "sources.list").write_text(source)
        try:
            run_tool(*apt, "update")
            break
        except Unavailable as error:
            failures.append(error)
    else:
        raise Unavailable(f"{failures[0]}. {MIRROR_SETTING} chooses another mirror")
    say(f"fetching and verifying {', '.join(wanted.packages)} and their dependencies")
    run_tool(*apt, "--download-only", "install", *wanted.packages)
    return sorted((state / "cache/archives").glob("*.deb"))


def _fill(wanted: DebianPackages, folder: Path, say: Say) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as state:
        archives = _download(wanted, Path(state), say)
        say(f"unpacking {len(archives)} packages")
        for archive in archives:
            run_tool("dpkg-deb", "--extract", archive, folder)
        first = next(path for path in archives if path.name.startswith(f"{wanted.packages[0]}_"))
        (folder / _VERSION_FILE).write_text(run_tool("dpkg-deb", "--field", first, "Version"))
    say("pointing the programs at their own libraries")
    _relocate(wanted, folder)


def _relocate(wanted: DebianPackages, folder: Path) -> None:
    loaders = (path for top in ("usr/lib", "lib") for path in folder.glob(f"{top}/*/ld-linux*.so*"))
    loader = next(loaders).relative_to(folder)
    libraries = [*wanted.library_folders, f"usr/lib/{loader.parent.name}", str(loader.parent)]
    for program in sorted({path for pattern in wanted.programs for path in folder.glob(pattern)}):
        if _is_dynamic_program(program):
            steps = (os.path.relpath(folder / library, program.parent) for library in libraries)
            search_path = ":".join(dict.fromkeys(f"$ORIGIN/{step}" for step in steps))
            patchelf("--set-interpreter", wanted.tree / loader, program)
            # Unlike RUNPATH, RPATH also serves the libraries that the program's libraries need.
            patchelf("--force-rpath", "--set-rpath", search_path, program)


def _is_dynamic_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b"\x7fELF") and b"/ld-linux" in head
