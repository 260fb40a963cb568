/* The program's signals stay the program's. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "front.h"

static struct sigaction saved[NSIG];

/* Go installs handlers when it is loaded, and changes the flags of the program's. */
void save_handlers(void) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved[number]);
}

/* Go passes a fault on to the handler that was there before, unless it happened in Go's own code. It
 * needs to see one only to survive the death of a peer whose memory XPMEM has attached, or to print
 * its stacks for someone who is debugging it. */
static bool go_keeps(int number) {
    bool debugging = getenv("GOTRACEBACK") != NULL;
    if (number == SIGBUS)
        return debugging || access("/dev/xpmem", F_OK) == 0;
    return debugging && (number == SIGSEGV || number == SIGFPE);
}

void restore_handlers(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (go_keeps(number) || sigaction(number, NULL, &now) != 0)
            continue;
        /* Setting an action that ignores a signal would drop one that is pending. */
        if (now.sa_handler != saved[number].sa_handler || now.sa_flags != saved[number].sa_flags)
            sigaction(number, &saved[number], NULL);
    }
}

enum { STACK_SIZE = 8 << 20, GUARD_SIZE = 64 << 10 };

static pthread_key_t stack_key;

static void free_signal_stack(void *memory) {
    stack_t now;
    if (sigaltstack(NULL, &now) == 0 && now.ss_sp == (char *)memory + GUARD_SIZE)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, GUARD_SIZE + STACK_SIZE);
}

static void make_stack_key(void) { pthread_key_create(&stack_key, free_signal_stack); }

/* Go gives a thread that has no signal stack one of 32 KiB, from its heap. The program's handlers with
 * SA_ONSTACK had the thread's own stack until then, so they get one of that size first. */
void ensure_signal_stack(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t now;
    if (sigaltstack(NULL, &now) != 0 || !(now.ss_flags & SS_DISABLE))
        return;
    char *memory = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + GUARD_SIZE, .ss_size = STACK_SIZE}, NULL);
    pthread_once(&once, make_stack_key);
    pthread_setspecific(stack_key, memory);
}
