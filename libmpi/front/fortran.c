/* The data that MPICH's Fortran binding reads. Its private calls are in the table. */
#ifndef MPI_ABI

/* The values of a LOGICAL, as gfortran and flang have them. Reductions give the same. */
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;

#endif
