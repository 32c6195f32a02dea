"""One measurement, for use while tuning: python -m benchmarks SHAPE [SCALE]"""

import argparse

from benchmarks.inputs import SHAPES, built
from benchmarks.programs import PEERS, check

parser = argparse.ArgumentParser(description="Run `check` and its real peer once on one input.")
parser.add_argument("shape", choices=SHAPES)
parser.add_argument("scale", type=float, nargs="?", default=1, help="a share of the full size")
arguments = parser.parse_args()

file = built(arguments.shape, arguments.scale)
megabytes = file.path.stat().st_size / 1e6
print(f"{file.path}: {megabytes:.1f} MB")
usages = []
for program in filter(None, (PEERS.get(arguments.shape), check)):
    usages.append(usage := program(file))
    print(
        f"{program.__name__:12}{usage.cpu_seconds:7.2f} s of CPU"
        f"{megabytes / usage.cpu_seconds:8.1f} MB/s{usage.peak_bytes / 2**20:7.0f} MiB"
    )
if len(usages) == 2:
    peer, ours = usages
    speed, memory = peer.cpu_seconds / ours.cpu_seconds, ours.peak_bytes / peer.peak_bytes
    print(f"{speed:.2f}x the peer's speed, at {memory:.2f}x its memory")
