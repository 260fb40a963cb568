/* The calls that need nothing of the Go half. */
#include <string.h>
#include <time.h>

#include "front.h"

static double seconds(struct timespec t) { return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec; }

double PMPI_Wtime(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return seconds(t);
}
PROFILED(MPI_Wtime);

double PMPI_Wtick(void) {
    struct timespec t;
    clock_getres(CLOCK_MONOTONIC, &t);
    return seconds(t);
}
PROFILED(MPI_Wtick);

MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp); }
PROFILED(MPI_Aint_add);

MPI_Aint PMPI_Aint_diff(MPI_Aint a, MPI_Aint b) { return (MPI_Aint)((uintptr_t)a - (uintptr_t)b); }
PROFILED(MPI_Aint_diff);

/* MPI leaves this call to profilers. */
int PMPI_Pcontrol(int level, ...) { return MPI_SUCCESS; }
PROFILED(MPI_Pcontrol);

static int tell_version(int *major, int *minor, int major_is, int minor_is) {
    if (!major || !minor)
        return MPI_ERR_ARG;
    *major = major_is;
    *minor = minor_is;
    return MPI_SUCCESS;
}

int PMPI_Get_version(int *major, int *minor) { return tell_version(major, minor, MPI_VERSION, MPI_SUBVERSION); }
PROFILED(MPI_Get_version);

int PMPI_Abi_get_version(int *major, int *minor) {
#ifdef MPI_ABI
    return tell_version(major, minor, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
#else
    return tell_version(major, minor, -1, -1);
#endif
}
PROFILED(MPI_Abi_get_version);

int PMPI_Get_library_version(char *version, int *length) {
    if (!version || !length)
        return MPI_ERR_ARG;
#ifdef MPI_ABI
    strcpy(version, "Railyard, with the standard ABI");
#else
    strcpy(version, "Railyard, with the ABI of libmpi.so.12");
#endif
    *length = (int)strlen(version);
    return MPI_SUCCESS;
}
PROFILED(MPI_Get_library_version);

/* A handle's integer is its low 32 bits, and it has no others. */
#define CONVERSIONS(name, type, to, from)                                          \
    int PMPI_##name##_##to(type handle) { return (int)(uintptr_t)handle; }         \
    PROFILED(MPI_##name##_##to);                                                   \
    type PMPI_##name##_##from(int value) { return (type)(uintptr_t)(uint32_t)value; } \
    PROFILED(MPI_##name##_##from)

#define ALL_CONVERSIONS(to, from)                       \
    CONVERSIONS(Comm, MPI_Comm, to, from);              \
    CONVERSIONS(Errhandler, MPI_Errhandler, to, from);  \
    CONVERSIONS(File, MPI_File, to, from);              \
    CONVERSIONS(Group, MPI_Group, to, from);            \
    CONVERSIONS(Info, MPI_Info, to, from);              \
    CONVERSIONS(Message, MPI_Message, to, from);        \
    CONVERSIONS(Op, MPI_Op, to, from);                  \
    CONVERSIONS(Request, MPI_Request, to, from);        \
    CONVERSIONS(Session, MPI_Session, to, from);        \
    CONVERSIONS(Type, MPI_Datatype, to, from);          \
    CONVERSIONS(Win, MPI_Win, to, from)

ALL_CONVERSIONS(toint, fromint);

#ifndef MPI_ABI

ALL_CONVERSIONS(c2f, f2c);

/* MPICH's Fortran library sets the first two. */
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

static bool is_status(const void *p) {
    return p && p != MPI_STATUS_IGNORE && p != MPI_F_STATUS_IGNORE && p != MPI_F_STATUSES_IGNORE &&
           p != MPI_F08_STATUS_IGNORE && p != MPI_F08_STATUSES_IGNORE;
}

/* A status has one layout in all three languages. */
static int copy_status(const void *from, void *to) {
    if (!is_status(from) || !is_status(to))
        return MPI_ERR_ARG;
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

#define STATUS_CONVERSION(name, from_type, to_type)                                            \
    int PMPI_Status_##name(const from_type *from, to_type *to) { return copy_status(from, to); } \
    PROFILED(MPI_Status_##name)

STATUS_CONVERSION(c2f, MPI_Status, MPI_Fint);
STATUS_CONVERSION(f2c, MPI_Fint, MPI_Status);
STATUS_CONVERSION(c2f08, MPI_Status, MPI_F08_status);
STATUS_CONVERSION(f082c, MPI_F08_status, MPI_Status);
STATUS_CONVERSION(f2f08, MPI_Fint, MPI_F08_status);
STATUS_CONVERSION(f082f, MPI_F08_status, MPI_Fint);

/* MPI_COMM_DUP_FN and its kin. */
int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *extra_state, void *in, void *out, int *flag) {
    *(void **)out = in;
    *flag = 1;
    return MPI_SUCCESS;
}

/* Programs ask these whether they may pass a GPU's memory. They may not. */
int PMPIX_GPU_query_support(int gpu_type, int *is_supported) {
    if (!is_supported)
        return MPI_ERR_ARG;
    *is_supported = 0;
    return MPI_SUCCESS;
}
PROFILED(MPIX_GPU_query_support);

int PMPIX_Query_cuda_support(void) { return 0; }
PROFILED(MPIX_Query_cuda_support);

int PMPIX_Query_hip_support(void) { return 0; }
PROFILED(MPIX_Query_hip_support);

int PMPIX_Query_ze_support(void) { return 0; }
PROFILED(MPIX_Query_ze_support);

#endif
