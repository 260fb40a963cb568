/* The data that MPICH's Fortran binding reads. Its private calls are in the table. */
#include "front.h"

#ifndef MPI_ABI

/* The values of a LOGICAL, as gfortran and flang have them. Reductions give the same. */
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;

/* The module mpi_f08 of MPICH 4 passes these for two of its constants. It defines them too, with no
 * value, and the loader may choose its definition. So they are set here, and not initialized. */
int *MPIR_C_MPI_UNWEIGHTED, *MPIR_C_MPI_WEIGHTS_EMPTY;

__attribute__((constructor)) static void set_weights(void) {
    MPIR_C_MPI_UNWEIGHTED = MPI_UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY = MPI_WEIGHTS_EMPTY;
}

#endif
