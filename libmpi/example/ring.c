/* Passes a block round the ranks, a hundred times a second, and checks every number in it.
 * Its argument is the number of laps, 3000 by default. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LENGTH = 100000 };
static long block[LENGTH];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    long laps = argc > 1 ? atol(argv[1]) : 3000;
    for (long lap = 1; lap <= laps; lap++) {
        for (long i = 0; i < LENGTH; i++)
            block[i] = lap * i + rank;
        MPI_Sendrecv_replace(block, LENGTH, MPI_LONG, next, 0, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (long i = 0; i < LENGTH; i++)
            if (block[i] != lap * i + previous)
                MPI_Abort(MPI_COMM_WORLD, 1);
        if (rank == 0 && (lap % 100 == 0 || lap == laps))
            printf("lap %ld is right\n", lap);
        usleep(10000);
    }
    MPI_Finalize();
    return 0;
}
