/* The C half of bindings.F90. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

/* C sees an attribute that Fortran has set as a pointer to the integer. The key 0 stands for MPI_TAG_UB. */
intptr_t read_in_c(MPI_Fint comm, int key, int wide) {
    void *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(comm), key ? key : MPI_TAG_UB, &value, &found);
    if (!found)
        return 0;
    return wide ? *(MPI_Aint *)value : *(int *)value;
}

intptr_t set_in_c(MPI_Fint comm, int key) {
    static MPI_Aint value = 77;
    MPI_Comm_set_attr(MPI_Comm_f2c(comm), key, &value);
    return (intptr_t)&value;
}

static MPI_Aint deleted;

static int note_deletion(MPI_Comm comm, int key, void *value, void *extra) {
    deleted = *(MPI_Aint *)value;
    return MPI_SUCCESS;
}

intptr_t deleted_in_c(void) { return deleted; }

int keyval_of_c(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &key, NULL);
    return key;
}

int is_ignored_in_c(MPI_Fint *status) { return status == MPI_F_STATUS_IGNORE; }
