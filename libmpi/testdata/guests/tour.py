"""Tours MPI through mpi4py on 3 ranks, and checks each result."""

import subprocess
import threading

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size
assert size == 3


def objects():
    assert world.bcast({"from": rank}, root=1) == {"from": 1}
    assert world.allgather("x" * rank) == ["", "x", "xx"]
    assert world.allreduce([rank]) == [0, 1, 2]
    request = world.isend(list(range(100_000 + rank)), right)
    assert world.recv(source=MPI.ANY_SOURCE) == list(range(100_000 + left))
    request.wait()


def arrays():
    sent, got, status = np.arange(1 << 20) + rank, np.empty(1 << 20, int), MPI.Status()
    world.Sendrecv(sent, right, 7, got, MPI.ANY_SOURCE, 7, status)
    assert (got == sent - rank + left).all()
    assert (status.source, status.tag, status.Get_count(MPI.LONG)) == (left, 7, 1 << 20)

    column = MPI.DOUBLE.Create_vector(4, 1, 4).Commit()
    matrix, got = np.arange(16.0) + rank, np.empty(4)
    world.Sendrecv([matrix, 1, column], right, recvbuf=got, source=left)
    assert (got == np.arange(0, 16, 4) + left).all()
    column.Free()


def collectives():
    for kind in np.int8, np.uint64, np.float32, np.longdouble, np.complex128:
        values = np.full(1000, rank + 1, kind)
        world.Allreduce(MPI.IN_PLACE, values, MPI.PROD)
        assert (values == 6).all(), kind

    got = np.empty(6, "i")
    world.Iallgatherv(np.full(rank + 1, rank, "i"), [got, [1, 2, 3]]).Wait()
    assert got.tolist() == [0, 1, 1, 2, 2, 2]

    sent, got = np.empty(3, "i"), np.empty(3, "i")
    request = world.Alltoall_init(sent, got)
    for turn in range(3):
        sent[:] = 10 * rank + turn + np.arange(3)
        request.Start()
        request.Wait()
        assert (got == 10 * np.arange(3) + turn + rank).all()
    request.Free()

    def multiply(first, second, _):
        a, b = (np.frombuffer(m).reshape(2, 2) for m in (first, second))
        b[:] = a @ b

    square, op = MPI.DOUBLE.Create_contiguous(4).Commit(), MPI.Op.Create(multiply)
    matrices, product = [np.array([[1.0, r], [r + 1, 2]]) for r in range(3)], np.empty((2, 2))
    world.Allreduce([matrices[rank], square], [product, square], op)
    assert (product == matrices[0] @ matrices[1] @ matrices[2]).all()
    op.Free()
    square.Free()


def communicators():
    side = world.Split(rank % 2, -rank)
    assert side.allgather(rank) == ([1] if rank == 1 else [2, 0])
    bridge = side.Create_intercomm(0, world, 2 if rank == 1 else 1)
    assert bridge.allgather(rank) == ([2, 0] if rank == 1 else [1])
    ring = world.Create_cart([3], [True])
    assert ring.neighbor_allgather(rank) == [left, right]

    deleted = []
    key = MPI.Comm.Create_keyval(lambda c, k, v: v + 1, lambda c, k, v: deleted.append(v))
    ring.Set_attr(key, 1)
    copy = ring.Dup()
    assert copy.Get_attr(key) == 2
    for comm in copy, ring, bridge, side:
        comm.Free()
    assert deleted == [2, 1]


def windows():
    win = MPI.Win.Allocate(16, 8, comm=world)
    memory = np.frombuffer(win, np.int64)
    memory[:] = 0
    mine, one = np.array([rank + 1]), np.ones(1, np.int64)
    win.Fence()
    win.Put(mine, right, 1)
    win.Fence(MPI.MODE_NOSUCCEED)
    assert memory[1] == left + 1
    ticket = np.empty(1, np.int64)
    win.Lock(0, MPI.LOCK_SHARED)
    win.Fetch_and_op(one, ticket, 0)
    win.Unlock(0)
    assert sorted(world.allgather(ticket[0])) == [0, 1, 2]
    win.Free()


def errors():
    try:
        world.Send(b"", dest=size)
    except MPI.Exception as error:
        assert error.error_class == MPI.ERR_RANK
    else:
        raise AssertionError("a send to no rank succeeded")


def threads_and_children():
    assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
    got = {}

    def exchange(tag):
        got[tag] = [world.sendrecv((rank, tag, i), right, tag, source=left, recvtag=tag) for i in range(50)]

    threads = [threading.Thread(target=exchange, args=[tag]) for tag in range(4)]
    for thread in threads:
        thread.start()
    assert subprocess.check_output(["echo", "child"]) == b"child\n"
    for thread in threads:
        thread.join()
    assert got == {tag: [(left, tag, i) for i in range(50)] for tag in range(4)}


for part in objects, arrays, collectives, communicators, windows, errors, threads_and_children:
    part()
    world.Barrier()
if rank == 0:
    print("passed on", MPI.Get_library_version())
