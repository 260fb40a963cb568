"""Two ranks mix an array until the file "stop" appears. Each round needs every byte of the one before."""

import os
import zlib

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
assert world.size == 2
mine = np.arange(1 << 17, dtype=np.uint64) + np.uint64(world.rank)
theirs, total = np.empty_like(mine), np.empty_like(mine)
rounds = 0
while not world.bcast(os.path.exists("stop")):
    world.Sendrecv(mine, 1 - world.rank, recvbuf=theirs, source=1 - world.rank)
    world.Allreduce(mine, total)
    mine = mine * np.uint64(3) + theirs + total + np.uint64(rounds)
    rounds += 1
    if world.rank == 0:
        print("round", rounds, flush=True)
both = np.empty(2 * len(mine), np.uint64)
world.Allgather(mine, both)
if world.rank == 0:
    print(f"result {zlib.crc32(both.astype('<u8')):08x} after {rounds}", flush=True)
