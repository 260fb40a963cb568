"""Checks the files of TestNumPyReadsWhatIsWritten, in the current directory."""

import numpy as np
from numpy.testing import assert_array_equal

cube = np.arange(5 * 6 * 7, dtype="<i4").reshape(5, 6, 7)
assert_array_equal(np.load("cube.npy"), cube, strict=True)
assert_array_equal(np.load("cube.npy", mmap_mode="r"), cube)
assert_array_equal(np.fromfile("cube.raw", "<i4"), cube.ravel())

p = np.load("particles.npy")
i = np.arange(6)
assert p.dtype.names == ("Alive", "at", "Kinds", "ID"), p.dtype
assert_array_equal(p["Alive"], i % 2 == 0, strict=True)
assert_array_equal(p["at"], [[x, 0.5, -1] for x in i])
assert_array_equal(p["Kinds"]["Spin"][:, 1], i)
assert_array_equal(p["Kinds"]["Mass"][:, 1], i / 4)
assert_array_equal(p["ID"], i)

assert_array_equal(np.load("vectors.npy"), np.array([[r + 1j, 2j] for r in range(4)], "<c8"), strict=True)
names = np.load("names.npy")
assert names.dtype.names == ("it's \\ \"quoted\"\n", "größe", "质量🙂"), names.dtype
assert names.tolist() == [(1, 2, 3)] * 4
assert_array_equal(np.load("halves.npy"), np.array([0, 0.5, 1, 1.5], "<f2"), strict=True)
assert np.load("empty.npy").shape == (0,)
