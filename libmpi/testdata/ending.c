// A job ends with a code and a line that says why, whatever its other ranks are doing.
//
// run: -n 3; args: abort; exit: 42; prints: not yet a line
// run: -n 3; args: error; exit: 1; prints: rank 1: MPI_Send:
// run: -n 3; args: exit; exit: 3
// run: -n 1; args: early; exit: 1; prints: MPI_Barrier: it was called before MPI_Init
// run: -n 1; args: late; exit: 1; prints: MPI_Comm_rank: it was called after MPI_Finalize
// run: -n 1; args: setting; exit: 1; prints: RAILYARD_LOG
// run: -n 1; args: limit; exit: 1; prints: raise ulimit -v
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    const char *how = argv[1];
    if (strcmp(how, "early") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(how, "setting") == 0)
        setenv("RAILYARD_LOG", "loud", 1);
    if (strcmp(how, "limit") == 0)
        setrlimit(RLIMIT_AS, &(struct rlimit){500 << 20, 500 << 20});
    OK(MPI_Init(&argc, &argv));
    OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    if (strcmp(how, "late") == 0) {
        OK(MPI_Finalize());
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        return 0;
    }
    if (rank == 1 && strcmp(how, "abort") == 0) {
        printf("not yet a line");
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
    if (rank == 1 && strcmp(how, "error") == 0)
        MPI_Send(NULL, 0, MPI_INT, 3, 0, MPI_COMM_WORLD);
    if (rank == 1 && strcmp(how, "exit") == 0)
        exit(3);
    pause();
}
