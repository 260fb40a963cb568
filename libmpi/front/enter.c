/* The way from C into Go, and from Go back to the program's functions. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "front.h"

/* Where a thread is. */
static __thread __attribute__((tls_model("initial-exec"))) enum {
    NEW,     /* it has made no call yet */
    PROGRAM, /* it is running the program's code */
    GO,      /* it is in a call, so that only a signal handler can make another */
} place;

/* Set in the child of a process that had loaded the Go half. Go's threads have not come along. */
static bool forked;

/* Where Go is out of reach, so are the error handlers. An error then ends the process, as MPI's
 * default handler has it, unless the program has ever asked for another. */
static atomic_bool expects_errors;

int PMPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) {
    if (handler != MPI_ERRORS_ARE_FATAL && handler != MPI_ERRORS_ABORT)
        expects_errors = true;
    return FORWARD(MPI_Comm_set_errhandler, (intptr_t)comm, (intptr_t)handler);
}
PROFILED(MPI_Comm_set_errhandler);

#ifndef MPI_ABI
int PMPI_Errhandler_set(MPI_Comm comm, MPI_Errhandler handler) { return PMPI_Comm_set_errhandler(comm, handler); }
PROFILED(MPI_Errhandler_set);
#endif

static void note_fork(void) {
    forked = serve != NULL;
    place = NEW;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

bool can_enter(void) { return !forked && place != GO; }

/* refusal returns why this thread cannot go into Go, or NULL once it can. */
static const char *refusal(void) {
    if (forked)
        return "this process was forked from one that had already called MPI, and cannot call it itself";
    if (place == GO)
        return "it was called by a signal handler that has interrupted another call of MPI";
    return admit_thread();
}

static void call_handler(struct frame *frame) {
    /* The handles of communicators and windows are of one size. */
    MPI_Comm object = (MPI_Comm)frame->object;
    int code = frame->code;
    if (frame->by_value)
        ((MPIX_Comm_errhandler_function_x *)frame->handler)(object, code, (void *)frame->state);
    else
        ((MPI_Comm_errhandler_function *)frame->handler)(&object, &code, NULL);
}

int enter(struct frame *frame) {
    if (__builtin_expect(place != PROGRAM, false)) {
        const char *why = refusal();
        if (why) {
            dprintf(STDERR_FILENO, "railyard: %s: %s\n", call_names[frame->call], why);
            if (!expects_errors)
                _exit(1);
            return MPI_ERR_OTHER;
        }
    }
    frame->code = MPI_SUCCESS;
    frame->handler = 0;
    place = GO;
    serve(frame);
    place = PROGRAM;
    if (__builtin_expect(frame->code == MPI_SUCCESS && !frame->handler, true))
        return MPI_SUCCESS;
    if (frame->handler)
        call_handler(frame);
    return frame->succeed ? MPI_SUCCESS : frame->code;
}

/* invoke is how Go calls a function of the program's. All of MPI's take only integers and pointers,
 * which travel in the same way on each processor that the library is built for. */
int invoke(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h) {
    __typeof__(place) before = place;
    place = PROGRAM;
    int result = ((int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t))function)(a, b, c, d, e, f, g, h);
    place = before;
    return result;
}
