/* What the test programs share. A program passes if it exits with 0. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

/* CHECK ends the job unless its condition holds. */
#define CHECK(condition)                                                                 \
    do {                                                                                 \
        if (!(condition)) {                                                              \
            fprintf(stderr, "%s:%d: rank %d: not so: %s\n", __FILE__, __LINE__, rank, #condition); \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

/* GIVES ends the job unless a call returns an error of a class. */
#define GIVES(class, call) gives(class, call, #call, __FILE__, __LINE__)

/* OK ends the job unless a call succeeds. */
#define OK(call) GIVES(MPI_SUCCESS, call)

static inline void gives(int want, int code, const char *call, const char *file, int line) {
    int class = code, length;
    char text[MPI_MAX_ERROR_STRING] = "";
    if (code != MPI_SUCCESS) {
        MPI_Error_class(code, &class);
        MPI_Error_string(code, text, &length);
    }
    if (class != want) {
        fprintf(stderr, "%s:%d: rank %d: %s gave the class %d, not %d: %s\n", file, line, rank, call, class, want, text);
        exit(1);
    }
}

/* start initializes MPI, with errors returned, and sets rank and size. */
static inline void start(void) {
    int provided;
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
    OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
}
