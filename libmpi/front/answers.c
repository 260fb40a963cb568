/* Programs ask for ranks and sizes in their inner loops, so the front keeps the latest answers. */
#include <stdatomic.h>

#include "front.h"

/* An entry has a handle in its high half and the answer in its low one. No handle is 0. */
enum { ENTRIES = 128 };
typedef _Atomic uint64_t answers[ENTRIES];
static answers comm_ranks, comm_sizes, type_sizes;

/* KEY is a handle as a number, without the sign that it has in MPICH's ABI. */
#define KEY(handle) (sizeof(handle) == 4 ? (uint32_t)(uintptr_t)(handle) : (uintptr_t)(handle))

static int ask(uint32_t call, answers kept, uintptr_t key, int *answer) {
    uint64_t entry = atomic_load_explicit(&kept[key % ENTRIES], memory_order_relaxed);
    if (key != 0 && entry >> 32 == key && answer) {
        *answer = (int32_t)entry;
        return MPI_SUCCESS;
    }
    const intptr_t args[] = {(intptr_t)key, (intptr_t)answer};
    int code = forward(call, args, sizeof args);
    if (code == MPI_SUCCESS)
        kept[key % ENTRIES] = (uint64_t)key << 32 | (uint32_t)*answer;
    return code;
}

static void forget(uintptr_t key) { comm_ranks[key % ENTRIES] = comm_sizes[key % ENTRIES] = type_sizes[key % ENTRIES] = 0; }

void forget_answers(void) {
    for (uintptr_t key = 0; key < ENTRIES; key++)
        forget(key);
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank) { return ask(CALL_MPI_Comm_rank, comm_ranks, KEY(comm), rank); }
PROFILED(MPI_Comm_rank);

int PMPI_Comm_size(MPI_Comm comm, int *size) { return ask(CALL_MPI_Comm_size, comm_sizes, KEY(comm), size); }
PROFILED(MPI_Comm_size);

int PMPI_Type_size(MPI_Datatype type, int *size) { return ask(CALL_MPI_Type_size, type_sizes, KEY(type), size); }
PROFILED(MPI_Type_size);

int PMPI_Type_size_c(MPI_Datatype type, MPI_Count *size) { return FORWARD(MPI_Type_size_c, (intptr_t)type, (intptr_t)size); }
PROFILED(MPI_Type_size_c);

/* free_object forgets before the handle can be given out again, and afterwards too, since a function that
 * deletes an attribute may still ask. */
static int free_object(uint32_t call, void *handle, uintptr_t key) {
    const intptr_t arg = (intptr_t)handle;
    forget(key);
    int code = forward(call, &arg, sizeof arg);
    forget(key);
    return code;
}

int PMPI_Comm_free(MPI_Comm *comm) { return free_object(CALL_MPI_Comm_free, comm, comm ? KEY(*comm) : 0); }
PROFILED(MPI_Comm_free);

int PMPI_Comm_disconnect(MPI_Comm *comm) { return free_object(CALL_MPI_Comm_disconnect, comm, comm ? KEY(*comm) : 0); }
PROFILED(MPI_Comm_disconnect);

int PMPI_Type_free(MPI_Datatype *type) { return free_object(CALL_MPI_Type_free, type, type ? KEY(*type) : 0); }
PROFILED(MPI_Type_free);
