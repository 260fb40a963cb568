// A child can be the rank if it is forked before MPI is used. One that is forked later gets errors.
//
// run: -n 2; args: before
// run: -n 2; args: after; prints: MPI_Barrier: this process was forked
// run: -n 1; args: fatal; prints: MPI_Barrier: this process was forked
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int exit_code(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

int main(int argc, char **argv) {
    pid_t child;
    int flag, one = 1, sum = 0;
    if (strcmp(argv[1], "before") == 0) {
        OK(MPI_Initialized(&flag));
        if ((child = fork()))
            return exit_code(child);
        start();
    } else if (strcmp(argv[1], "after") == 0) {
        start();
        if (!(child = fork()))
            exit(MPI_Barrier(MPI_COMM_WORLD) == MPI_ERR_OTHER ? 5 : 6);
        CHECK(exit_code(child) == 5);
        CHECK(system("true") == 0);
    } else {
        OK(MPI_Init(&argc, &argv));
        size = 1;
        if (!(child = fork())) {
            MPI_Barrier(MPI_COMM_WORLD);
            exit(0);
        }
        CHECK(exit_code(child) == 1);
    }
    OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(sum == size);
    OK(MPI_Finalize());
    return 0;
}
