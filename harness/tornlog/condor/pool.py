"""A private pool, or a lone schedd. Use it inside a sandbox that shows a pool at `POOL_DIR`."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from tornlog.core.errors import Undecided
from tornlog.core.text import shown
from tornlog.sandbox.namespaces import WORK

POOL_DIR = Path("/run/pool")
WAIT_SECONDS = 60
_STATE = Path("/run/pool-state")
_SLOTS = "8"
_EMPTY = (
    *("LOCAL_CONFIG_FILE", "LOCAL_CONFIG_DIR", "CONDOR_ADMIN", "BASE_CGROUP", "DOCKER", "JAVA"),
    *("SINGULARITY", "FILETRANSFER_PLUGINS", "STARTD_CRON_JOBLIST", "PREEN"),
    *("MOUNT_UNDER_SCRATCH", "BENCHMARKS_JOBLIST"),
)
_OFF = (
    *("CREATE_LOCKS_ON_LOCAL_DISK", "BIND_ALL_INTERFACES", "ENABLE_IPV6", "USE_SHARED_PORT"),
    *("USE_PROCD", "ENABLE_KERNEL_TUNING", "DISCARD_SESSION_KEYRING_ON_STARTUP"),
    *("CREATE_CORE_FILES", "RUNBENCHMARKS", "CONDOR_FSYNC", "SLOT_TYPE_1_PARTITIONABLE"),
)
_CLIENT_SETTINGS = {
    "SCHEDD_ADDRESS_FILE": f"{_STATE}/schedd-address",
    "UID_DOMAIN": "pool.test",
    **{f"SEC_{who}_AUTHENTICATION_METHODS": "FS" for who in ("DEFAULT", "CLIENT")},
    **{f"SEC_DEFAULT_{what}": "OPTIONAL" for what in ("ENCRYPTION", "INTEGRITY")},
}
_SETTINGS = {
    **dict.fromkeys(_EMPTY, ""),
    **dict.fromkeys(_OFF, "false"),
    **_CLIENT_SETTINGS,
    "RELEASE_DIR": str(POOL_DIR),
    "BIN": f"{POOL_DIR}/bin",
    "SBIN": f"{POOL_DIR}/sbin",
    "LOCAL_DIR": str(_STATE),
    **dict.fromkeys(("LOG", "LOCK", "RUN"), f"{_STATE}/log"),
    **{name: f"{_STATE}/{name.lower()}" for name in ("SPOOL", "EXECUTE")},
    "DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD",
    **dict.fromkeys(("CONDOR_HOST", "NETWORK_INTERFACE"), "127.0.0.1"),
    "COLLECTOR_HOST": "127.0.0.1:9618",
    "FILESYSTEM_DOMAIN": "pool.test",
    **{
        f"ALLOW_{level}": "*/127.0.0.1"
        for level in ("READ", "WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")
    },
    **dict.fromkeys(("MAIL", "SENDMAIL"), "/bin/true"),
    **dict.fromkeys(("CONDOR_DEVELOPERS", "CONDOR_DEVELOPERS_COLLECTOR"), "NONE"),
    **dict.fromkeys(("NUM_CPUS", "NUM_SLOTS", "NUM_SLOTS_TYPE_1"), _SLOTS),
    "SLOT_TYPE_1": "cpus=1",
    "MEMORY": "8192",
    "UPDATE_INTERVAL": "10",
    "NEGOTIATOR_INTERVAL": "5",
    **dict.fromkeys(("NEGOTIATOR_MIN_INTERVAL", "NEGOTIATOR_CYCLE_DELAY"), "1"),
    "SCHEDD_INTERVAL": "2",
    "SCHEDD_MIN_INTERVAL": "0",
    "SCHEDD_INTERVAL_TIMESLICE": "0.5",
    "DAGMAN_USER_LOG_SCAN_INTERVAL": "1",
    **dict.fromkeys(("START_LOCAL_UNIVERSE", "START_SCHEDULER_UNIVERSE"), "true"),
}


class Pool:
    """Its daemons end with the sandbox. A sandbox holds one at most."""

    def __init__(self, daemon: str, settings: Mapping[str, str]) -> None:
        if not WORK.is_mount() or socket.gethostname() != "pool.test":
            raise Undecided("daemons start only inside a sandbox")
        for name in ("log", "spool", "execute"):
            (_STATE / name).mkdir(parents=True)
        libexec = POOL_DIR / "libexec/condor"
        settings = {
            **_SETTINGS,
            "LIBEXEC": str(libexec if libexec.is_dir() else libexec.parent),
            **settings,
        }
        config = _STATE / "condor_config"
        config.write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        # A pool's bin/ can hold a python3 and a perl that do not run here, so it goes last.
        self._env = {
            **{name: text for name, text in os.environ.items() if not name.startswith("_CONDOR_")},
            "CONDOR_CONFIG": str(config),
            "PATH": f"/usr/bin:/bin:{POOL_DIR}/bin",
        }
        quiet = subprocess.DEVNULL
        argv = [str(self.program(daemon)), "-f"]
        self._daemon = subprocess.Popen(argv, env=self._env, stdout=quiet, stderr=quiet)
        self._await("the schedd did not start", lambda: self._succeeds("condor_q"))

    @classmethod
    def whole(cls) -> Self:
        return cls("condor_master", {})

    @classmethod
    def lone_schedd(cls) -> Self:
        return cls("condor_schedd", {"COLLECTOR_HOST": "", "SCHEDD_INTERVAL": "300"})

    def program(self, name: str) -> Path:
        tool = POOL_DIR / "bin" / name
        return tool if tool.exists() else POOL_DIR / "sbin" / name

    def tool(self, name: str, *arguments: str, cwd: Path = _STATE, check: bool = True) -> str:
        """Its standard output. Raises `Undecided` if it fails."""
        argv = [str(self.program(name)), *arguments]
        done = subprocess.run(argv, cwd=cwd, env=self._env, capture_output=True)
        if check and done.returncode:
            raise Undecided(f"{name} failed: {shown((done.stderr or done.stdout).strip(), 200)}")
        return done.stdout.decode(errors="replace")

    def query(self, constraint: str, *attributes: str) -> list[list[str]]:
        """One row for each job that matches."""
        rows = self.tool("condor_q", "-constraint", constraint, "-af:t", *attributes)
        return [row.split("\t") for row in rows.splitlines()]

    def empty_queue(self) -> None:
        def emptied() -> bool:
            if jobs := self.query("true", "ClusterId"):
                self.tool("condor_rm", "-all", check=False)
            return not jobs

        self._await("the queue did not empty", emptied)

    def adopt_dagman(self) -> dict[str, str]:
        """The environment in which a DAGMan that we start takes a held job for its own."""
        (_STATE / "held.sub").write_text("executable = /bin/true\nhold = true\nqueue\n")
        job = self.tool("condor_submit", "-terse", "held.sub").split()[0]
        # On a sped-up clock, the usual time-outs would last a fraction of a second.
        settings = _CLIENT_SETTINGS | {"TIMEOUT_MULTIPLIER": "500"}
        return {"CONDOR_ID": job, **{f"_CONDOR_{name}": text for name, text in settings.items()}}

    def _succeeds(self, name: str) -> bool:
        try:
            self.tool(name)
        except Undecided:
            return False
        return True

    def _await(self, failure: str, ready: Callable[[], bool]) -> None:
        deadline, pause_seconds = time.monotonic() + WAIT_SECONDS, 0.03
        while not ready():
            if time.monotonic() > deadline or self._daemon.poll() is not None:
                raise Undecided(failure)
            time.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, 0.5)
