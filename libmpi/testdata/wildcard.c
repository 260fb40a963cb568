// run: -n 3 --recover continue; prints: the receive has outlived the death
/* A nonblocking receive from any source stays pending when a rank dies. */
#include <signal.h>

#include "check.h"

int main(void) {
    MPI_Request r[3];
    MPI_Status s[3];
    int value = 0, flag;
    start();
    for (int i = 0; i < 3 && rank == 0; i++)
        OK(MPI_Irecv(&value, 1, MPI_INT, i < 2 ? MPI_ANY_SOURCE : 1, i, MPI_COMM_WORLD, &r[i]));
    if (rank == 0)
        OK(MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD));
    else
        OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (rank == 2)
        raise(SIGKILL);
    if (rank == 1) {
        OK(MPI_Send(&size, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
        OK(MPI_Send(&size, 1, MPI_INT, 0, 2, MPI_COMM_WORLD));
        return MPI_Finalize();
    }

    GIVES(MPIX_ERR_PROC_FAILED_PENDING, MPI_Wait(&r[0], s));
    GIVES(MPIX_ERR_PROC_FAILED_PENDING, MPI_Test(&r[0], &flag, s));
    CHECK(!flag);
    GIVES(MPI_ERR_IN_STATUS, MPI_Waitall(3, r, s));
    GIVES(MPIX_ERR_PROC_FAILED_PENDING, s[1].MPI_ERROR);
    GIVES(MPI_ERR_PENDING, s[2].MPI_ERROR);
    OK(MPI_Cancel(&r[1]));

    OK(MPIX_Comm_failure_ack(MPI_COMM_WORLD));
    OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
    OK(MPI_Waitall(3, r, s));
    OK(MPI_Test_cancelled(&s[1], &flag));
    CHECK(value == 3 && s[0].MPI_SOURCE == 1 && flag);
    puts("the receive has outlived the death");
    return MPI_Finalize();
}
