/* A preloaded library takes every call of MPI, also from code that was compiled for another ABI and
 * would pass handles that mean nothing here. Such code has brought its own MPI into the process. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "front.h"

/* railyard run --libmpi looks for this symbol, to tell the library from another MPI. */
const char railyard_libmpi[] = "Railyard";

static bool starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

/* mismatch returns what is wrong with a library of some name being loaded, or NULL. */
static const char *mismatch(const char *name) {
#ifdef MPI_ABI
    if (starts(name, "libmpi.so.12") || starts(name, "libmpich.so.12"))
        return "MPICH's ABI, and is running on the library for the standard one: use libmpi.so.12, as in --libmpi DIR/lib/libmpi.so.12";
#else
    if (starts(name, "libmpi_abi.so.1"))
        return "the standard ABI, and is running on the library for MPICH's: use libmpi_abi.so.1, as in --libmpi DIR/lib/libmpi_abi.so.1";
#endif
    if (starts(name, "libmpi.so.") && !starts(name, "libmpi.so.12"))
        return "Open MPI, or another MPI whose ABI this library does not have: build it with this library's mpicc, or take a build for MPICH";
    return NULL;
}

static int inspect(struct dl_phdr_info *object, size_t size, void *unused) {
    const char *slash = strrchr(object->dlpi_name, '/');
    const char *why = mismatch(slash ? slash + 1 : object->dlpi_name);
    if (!why)
        return 0;
    /* No error code or handler of the program's can be understood, so this does what MPI's default one does. */
    fflush(NULL);
    dprintf(STDERR_FILENO, "railyard: MPI_Init: the program has loaded %s, so it is built for %s\n", object->dlpi_name, why);
    _exit(1);
}

void refuse_other_abis(void) { dl_iterate_phdr(inspect, NULL); }
