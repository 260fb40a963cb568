// run: -n 4 --recover continue; prints: two ranks are left
/* ULFM, with ranks that are killed: first rank 3, and then rank 1. */
#include <signal.h>

#include "check.h"

static MPI_Group everyone;

/* members returns the ranks of the world in a group as the digits of a number, and frees the group. */
static int members(MPI_Group group) {
    int n, ranks[4], digits = 0;
    OK(MPI_Group_size(group, &n));
    OK(MPI_Group_translate_ranks(group, n, (int[]){0, 1, 2, 3}, everyone, ranks));
    OK(MPI_Group_free(&group));
    for (int i = 0; i < n; i++)
        digits = 10 * digits + ranks[i];
    return digits;
}

static int failed(MPI_Comm comm) {
    MPI_Group group;
    OK(MPIX_Comm_get_failed(comm, &group));
    return members(group);
}

static int acknowledged(MPI_Comm comm) {
    MPI_Group group;
    OK(MPIX_Comm_failure_get_acked(comm, &group));
    return members(group);
}

/* kill_rank kills a rank once all have come here. An agreement is the one call that a death soon
 * after it cannot fail on a slower rank. */
static void kill_rank(MPI_Comm comm, int victim) {
    int flag = 1;
    OK(MPIX_Comm_agree(comm, &flag));
    if (rank == victim)
        raise(SIGKILL);
}

int main(void) {
    MPI_Comm comm, three, two;
    MPI_Request requests[2];
    int flag, n;
    start();
    OK(MPI_Comm_group(MPI_COMM_WORLD, &everyone));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK(failed(comm) == 0);

    kill_rank(comm, 3);
    GIVES(MPIX_ERR_PROC_FAILED, MPI_Barrier(comm));
    flag = ~(1 << rank);
    GIVES(MPIX_ERR_PROC_FAILED, MPIX_Comm_agree(comm, &flag));
    CHECK(flag == ~7 && failed(comm) == 3 && acknowledged(comm) == 0);
    OK(MPIX_Comm_failure_ack(comm));
    CHECK(acknowledged(comm) == 3);
    OK(MPIX_Comm_shrink(comm, &three));

    kill_rank(comm, 1);
    GIVES(MPIX_ERR_PROC_FAILED, MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE));
    CHECK(failed(comm) == 31 && failed(three) == 1 && failed(MPI_COMM_SELF) == 0);
    GIVES(MPI_ERR_ARG, MPIX_Comm_ack_failed(comm, -1, &n));
    OK(MPIX_Comm_ack_failed(comm, 1, &n));
    CHECK(n == 1);
    GIVES(MPIX_ERR_PROC_FAILED, MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_ack_failed(comm, size, &n));
    CHECK(n == 2 && acknowledged(comm) == 31);
    OK(MPIX_Comm_agree(comm, &flag));

    if (rank == 0)
        OK(MPIX_Comm_revoke(three));
    GIVES(MPIX_ERR_REVOKED, MPI_Recv(NULL, 0, MPI_INT, 2 - rank, 0, three, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_is_revoked(three, &flag));
    CHECK(flag);

    flag = 5 + rank / 2;
    OK(MPIX_Comm_iagree(three, &flag, &requests[0]));
    OK(MPIX_Comm_ishrink(three, &two, &requests[1]));
    OK(MPI_Comm_free(&three));
    OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    GIVES(MPIX_ERR_PROC_FAILED, MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    CHECK(flag == 4);
    OK(MPI_Allreduce(&(int){1 << rank}, &n, 1, MPI_INT, MPI_SUM, two));
    CHECK(n == 5);
    GIVES(MPI_ERR_RANK, MPI_Send(NULL, 0, MPI_INT, 2, 0, two));

    /* The job goes on after a failed check too, so one rank speaks for both, once both have passed. */
    OK(MPI_Barrier(two));
    OK(MPI_Finalize());
    if (rank == 0)
        puts("two ranks are left");
    return 0;
}
