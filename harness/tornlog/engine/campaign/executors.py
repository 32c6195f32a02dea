"""Where shards run: in processes on this machine, or on a dask cluster."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

from tornlog.core.errors import BadInput, Unavailable
from tornlog.core.text import shown

CONNECT_SECONDS = 30


class Workers(NamedTuple):
    executor: Executor
    slots: Callable[[], int]
    """How many shards can run at once, just now."""
    local: bool
    """Whether shards can report as they go. Others report once, when they end."""


@contextlib.contextmanager
def local_workers(jobs: int) -> Iterator[Workers]:
    """Each thread only minds a shard's process. In a process pool, one death would end them all."""
    with ThreadPoolExecutor(jobs) as executor:
        yield Workers(executor, lambda: jobs, local=True)


@contextlib.contextmanager
def dask_workers(address: str, jobs: int | None) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise Unavailable(
            "--dask needs the extra of that name: run `pip install '.[dask]'` in tornlog's folder"
        ) from error
    # Whatever goes wrong with a shard is in the report, so dask's tracebacks would only repeat it.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise BadInput(f"--dask {address}: write it as tcp://HOST:PORT ({error})") from error
    except (OSError, RuntimeError, TypeError) as error:
        raise Unavailable(f"--dask {address}: no scheduler: {shown(str(error), 200)}") from error

    def slots() -> int:
        try:
            return jobs or sum(client.nthreads().values())
        except Exception:
            return 0

    try:
        yield Workers(client.get_executor(pure=False), slots, local=False)
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=5)
