// run: -n 3 --recover continue; prints: both have heard
// run: -n 3 --recover continue --transports tcp,self; prints: both have heard
/* A rank dies with a window's lock, and may have left its work half done. Nobody gets that lock again. */
#include <signal.h>

#include "check.h"

int main(void) {
    MPI_Win win;
    int *memory, flag = 1;
    start();
    OK(MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    if (rank == 2)
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
    OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
    if (rank == 2)
        raise(SIGKILL);

    for (int i = 0; i < 2; i++) {
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_lock_all(0, win));
    }
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_unlock(0, win));
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
    OK(MPI_Win_unlock(1, win));

    /* A death lets one rank free the window while another still uses it. */
    OK(MPI_Sendrecv_replace(&flag, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (rank == 1)
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_free(&win));
    OK(MPI_Sendrecv_replace(&flag, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (rank == 0) {
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win));
        GIVES(MPIX_ERR_PROC_FAILED, MPI_Win_free(&win));
        puts("both have heard");
    }
    OK(MPI_Finalize());
    return 0;
}
