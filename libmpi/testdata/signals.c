// The program's signals stay its own, and its handlers cannot hurt the library.
//
// run: -n 1; args: untouched
// run: -n 2; args: handlers
// run: -n 2; args: abort; exit: 7; prints: MPI_Abort was called with the code 7
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "check.h"

static void ignore(int number) {}

static unsigned long long blocked_in(const char *thread) {
    char path[300], line[200];
    unsigned long long mask = ~0ULL; /* for a thread that has ended */
    snprintf(path, sizeof path, "/proc/self/task/%s/status", thread);
    FILE *status = fopen(path, "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "SigBlk: %llx", &mask);
    if (status)
        fclose(status);
    return mask;
}

static void untouched(void) {
    struct sigaction before[NSIG] = {0}, after;
    sigset_t mask;
    signal(SIGURG, ignore);
    signal(SIGUSR1, ignore);
    signal(SIGSEGV, ignore);
    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    unsetenv("GOTRACEBACK");
    start();
    OK(MPI_Barrier(MPI_COMM_WORLD));

    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &after) != 0 || (number == SIGBUS && access("/dev/xpmem", F_OK) == 0))
            continue;
        CHECK(after.sa_handler == before[number].sa_handler);
        CHECK((after.sa_flags & SA_ONSTACK) == (before[number].sa_flags & SA_ONSTACK));
        CHECK(sigismember(&mask, number) == (number == SIGCHLD));
    }

    /* None of the library's threads can be given one. */
    const int meant[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGPIPE, SIGALRM, SIGTERM, SIGCHLD, SIGURG, SIGPROF, SIGRTMIN, SIGRTMAX};
    int others = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.' || atoi(thread->d_name) == getpid())
            continue;
        others++;
        for (size_t i = 0; i < sizeof meant / sizeof *meant; i++)
            CHECK(blocked_in(thread->d_name) >> (meant[i] - 1) & 1);
    }
    CHECK(others > 0);
}

static _Atomic int handled;

static void scribble(int number) {
    char locals[200 << 10];
    memset(locals, 0xff, sizeof locals);
    __asm__ volatile("" : : "r"(locals) : "memory");
    handled++;
}

static void every(int microseconds, void (*handler)(int), int flags) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* work calls MPI until both ranks have been interrupted often. Its garbage makes Go collect. */
static void *work(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    handled = 0;
    for (int least = 0, round = 0; least < 100; round++) {
        MPI_Comm comm;
        int got = -1, mine = handled;
        OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
        OK(MPI_Sendrecv(&round, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE));
        CHECK(got == round);
        OK(MPI_Allreduce(&mine, &least, 1, MPI_INT, MPI_MIN, comm));
        OK(MPI_Comm_free(&comm));
    }
    return NULL;
}

static void handlers(void) {
    start();
    every(500, scribble, 0);
    work(NULL);
    every(500, scribble, SA_ONSTACK);
    work(NULL);

    pthread_t thread;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    every(500, scribble, 0);
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void abort_job(int number) { MPI_Abort(MPI_COMM_WORLD, 7); }

static void abort_in_a_call(void) {
    start();
    if (rank == 0)
        every(20000, abort_job, 0);
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pause();
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "untouched") == 0)
        untouched();
    else if (strcmp(argv[1], "handlers") == 0)
        handlers();
    else
        abort_in_a_call();
    OK(MPI_Finalize());
    return 0;
}
