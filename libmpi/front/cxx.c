/* Error handlers from the C++ binding of MPICH 4. It makes one as if its function were C's, and then
 * gives a proxy, which turns a handle into an object and calls that function. */
#include "front.h"

#ifndef MPI_ABI

enum { OF_COMM = 0, OF_WIN = 2 };

typedef void proxy_function(int kind, int *handle, int *code, void *function);

/* The binding has only one. */
static proxy_function *_Atomic proxy;

static void handle_for_comm(MPI_Comm comm, int code, void *function) { proxy(OF_COMM, &comm, &code, function); }

static void handle_for_win(MPI_Win win, int code, void *function) { proxy(OF_WIN, &win, &code, function); }

void MPII_Errhandler_set_cxx(MPI_Errhandler errhandler, proxy_function *given) {
    proxy = given;
    FORWARD(MPII_Errhandler_set_cxx, errhandler, (intptr_t)handle_for_comm, (intptr_t)handle_for_win);
}

#endif
