/* Loading the Go half. That waits for the first call that needs it, so that until then the process
 * has none of Go's threads, and can fork. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "front.h"

void (*serve)(struct frame *frame);
static void (*admit)(void);
static char failure[512];

/* Go reserves about so many addresses as it starts, and ends the process if it cannot. */
enum { RESERVED_MIB = 850 };

static bool has_room(void) {
    size_t size = (size_t)RESERVED_MIB << 20;
    void *trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

static void load(void) {
    if (!has_room()) {
        snprintf(failure, sizeof failure, "the library needs %d MiB of addresses, though little memory: raise ulimit -v", RESERVED_MIB);
        return;
    }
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
