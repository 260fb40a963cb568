/* The calls that begin and end MPI, and those that the front can answer from what it sees of them. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

#include "front.h"

static atomic_bool initialized, finalized;

/* Programs ask for ranks and sizes in inner loops, so the front keeps the answers. An entry has a
 * communicator in its high half, and 0 there is no communicator in either ABI. */
enum { ANSWERS = 64 };
static _Atomic uint64_t ranks[ANSWERS], sizes[ANSWERS];

static int ask(uint32_t call, _Atomic uint64_t *answers, MPI_Comm comm, int *answer) {
    uintptr_t key = sizeof comm == 4 ? (uint32_t)(uintptr_t)comm : (uintptr_t)comm;
    uint64_t entry = atomic_load_explicit(&answers[key % ANSWERS], memory_order_relaxed);
    if (key != 0 && entry >> 32 == key && answer) {
        *answer = (int32_t)entry;
        return MPI_SUCCESS;
    }
    const intptr_t args[] = {(intptr_t)comm, (intptr_t)answer};
    int code = forward(call, args, sizeof args);
    if (code == MPI_SUCCESS)
        answers[key % ANSWERS] = (uint64_t)key << 32 | (uint32_t)*answer;
    return code;
}

static void forget(uintptr_t comm) { ranks[comm % ANSWERS] = sizes[comm % ANSWERS] = 0; }

int PMPI_Comm_rank(MPI_Comm comm, int *rank) { return ask(CALL_MPI_Comm_rank, ranks, comm, rank); }
PROFILED(MPI_Comm_rank);

int PMPI_Comm_size(MPI_Comm comm, int *size) { return ask(CALL_MPI_Comm_size, sizes, comm, size); }
PROFILED(MPI_Comm_size);

/* free_comm forgets afterwards, since a function that deletes an attribute may still ask. */
static int free_comm(uint32_t call, MPI_Comm *comm) {
    uintptr_t freed = comm ? (uintptr_t)*comm : 0;
    const intptr_t arg = (intptr_t)comm;
    int code = forward(call, &arg, sizeof arg);
    forget(freed);
    return code;
}

int PMPI_Comm_free(MPI_Comm *comm) { return free_comm(CALL_MPI_Comm_free, comm); }
PROFILED(MPI_Comm_free);

int PMPI_Comm_disconnect(MPI_Comm *comm) { return free_comm(CALL_MPI_Comm_disconnect, comm); }
PROFILED(MPI_Comm_disconnect);

static int started(int code) {
    if (code != MPI_SUCCESS)
        return code;
    initialized = true;
    /* A launcher's pipe is no terminal, so C would hold lines back, and lose them if the job is ended. */
    struct stat output;
    bool unbuffered = __fbufsize(stdout) == 1;
    if (!unbuffered && fstat(STDOUT_FILENO, &output) == 0 && !S_ISREG(output.st_mode))
        setlinebuf(stdout);
    return code;
}

int PMPI_Init(int *argc, char ***argv) {
    refuse_other_abis();
    return started(FORWARD(MPI_Init, (intptr_t)argc, (intptr_t)argv));
}
PROFILED(MPI_Init);

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    refuse_other_abis();
    return started(FORWARD(MPI_Init_thread, (intptr_t)argc, (intptr_t)argv, required, (intptr_t)provided));
}
PROFILED(MPI_Init_thread);

int PMPI_Finalize(void) {
    int code = FORWARD(MPI_Finalize, 0);
    if (code == MPI_SUCCESS)
        finalized = true;
    for (int i = 0; i < ANSWERS; i++)
        forget(i);
    return code;
}
PROFILED(MPI_Finalize);

static int tell(int *flag, bool value) {
    if (!flag)
        return MPI_ERR_ARG;
    *flag = value;
    return MPI_SUCCESS;
}

int PMPI_Initialized(int *flag) { return tell(flag, initialized); }
PROFILED(MPI_Initialized);

int PMPI_Finalized(int *flag) { return tell(flag, finalized); }
PROFILED(MPI_Finalized);

/* Signal handlers call this one, so it also works where Go is out of reach. The launcher then ends
 * the job when it sees the exit. */
int PMPI_Abort(MPI_Comm comm, int code) {
    if (can_enter())
        FORWARD(MPI_Abort, (intptr_t)comm, code);
    dprintf(STDERR_FILENO, "railyard: MPI_Abort was called with the code %d\n", code);
    _exit(code & 0xff ? code : 1);
}
PROFILED(MPI_Abort);
