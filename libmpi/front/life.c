/* The calls that begin and end MPI, and those that the front can answer from what it sees of them. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

#include "front.h"

static atomic_bool initialized, finalized;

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
    forget_answers();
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
