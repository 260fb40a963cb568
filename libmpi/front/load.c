/* Loading the Go half. That waits for the first call that needs it, so that until then the process
 * has none of Go's threads, and can fork. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "front.h"

void (*serve)(struct frame *frame);
static void (*admit)(void);
static char failure[512];

static void load(void) {
    save_handlers();
    /* The front's run path is its own directory. */
    void *library = dlopen(GO_HALF, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(failure, sizeof failure, "the library is not installed whole: %s", dlerror());
        return;
    }
    void (*open)(__typeof__(invoke) *) = dlsym(library, "railyardOpen");
    admit = dlsym(library, "railyardAdmit");
    open(invoke);
    restore_handlers();
    serve = dlsym(library, "railyardServe");
}

/* admit_thread readies the calling thread for Go. It returns NULL, or why it cannot.
 *
 * Signals are blocked meanwhile for two reasons. Go's threads keep the mask of the one that loads it,
 * so they will never get a signal that is meant for the program. And no handler may run on this
 * thread's goroutine until its stack has been grown. */
const char *admit_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ensure_signal_stack();
    pthread_once(&once, load);
    if (serve)
        admit();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return serve ? NULL : failure;
}
