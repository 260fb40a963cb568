"""Writes, in the current directory, the files that readSamples expects."""

import numpy as np
from numpy.lib.format import write_array


def write(name, array, version=None):
    with open(name, "wb") as f:
        write_array(f, array, version)


cube = np.arange(60, dtype="<i4").reshape(3, 4, 5)
for major in (1, 2, 3):
    write(f"v{major}.npy", cube, (major, 0))
write("big.npy", cube.astype(">i4"))
write("fortran.npy", np.asfortranarray(cube.astype(">i4")))

kinds = [("spin", "i1"), ("mass", "<f4")]
fields = [("alive", "?"), ("at", "<f8", 3), ("kinds", kinds, 2), ("id", "<u2")]
scattered = {
    "names": ["ID", "label", "when", "Kinds", "at", "Alive"],
    "formats": [">u2", "<U3", "<M8[ns]", ([("Mass", ">f4"), ("Spin", "i1")], 2), (">f8", 3), "?"],
    "offsets": [3, 5, 20, 30, 41, 70],
    "titles": ["a title", None, None, None, None, None],
    "itemsize": 75,
}
for name, dtype in [("packed", np.dtype(fields)), ("aligned", np.dtype(fields, align=True)), ("scattered", np.dtype(scattered))]:
    a = np.zeros(8, dtype)
    i = np.arange(8)

    def field(array, name):
        return array[next(n for n in array.dtype.names if n.lower() == name)]

    field(a, "alive")[:] = i % 2 == 0
    field(a, "at")[:] = [[x, 0.5, -1] for x in i]
    field(a, "id")[:] = i
    field(field(a, "kinds"), "spin")[:, 1] = i
    field(field(a, "kinds"), "mass")[:, 1] = i / 4
    write(name + ".npy", a)

write("names.npy", np.array([(1, 2, 3)] * 4, [("it's \\ \"quoted\"\n", "i1"), ("größe", "<f4"), ("质量🙂", "u1")]), (3, 0))
latin = np.array([(1 + 2j, b"ab", True)] * 4, [("größe", ">c16"), ("tag", "S2"), ("yes", "?")])
latin["yes"].view("u1")[:] = 7
write("latin.npy", latin)
write("single.npy", np.array(2.5))
write("objects.npy", np.array([None]))
with open("zipped.npy", "wb") as f:
    np.savez(f, a=np.arange(1))
