/* A profiler, to be preloaded. It is linked to no MPI. */
#include <stdio.h>

int PMPI_Finalize(void);

int MPI_Finalize(void) {
    puts("the profiler saw MPI_Finalize");
    return PMPI_Finalize();
}
