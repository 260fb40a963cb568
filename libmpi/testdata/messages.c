// run: -n 3
// run: -n 2 --transports tcp,self
/* Point-to-point calls and requests. Each rank talks to its neighbours in a ring, or to itself. */
#include <pthread.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
enum { LONG = 1 << 18 }; /* more ints than any rail sends unasked */

static int left, right;
static int out[2 * LONG], in[2 * LONG];
static MPI_Datatype spaced; /* an int, and a gap of one */

static void fill(int seed) {
    for (int i = 0; i < 2 * LONG; i++)
        out[i] = seed + i, in[i] = -1;
}

/* got reports whether in has n spaced ints of a fill, and nothing in the gaps. */
static int got(int seed, int n) {
    for (int i = 0; i < 2 * n; i += 2)
        if (in[i] != seed + i || in[i + 1] != -1)
            return 0;
    return 1;
}

static int says(const MPI_Status *s, int source, int tag, int ints) {
    int count, cancelled;
    OK(MPI_Get_count(s, MPI_INT, &count));
    OK(MPI_Test_cancelled(s, &cancelled));
    return s->MPI_SOURCE == source && s->MPI_TAG == tag && count == ints && !cancelled;
}

static void modes_and_forms(void) {
    typedef int starter(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    starter *calls[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    void *buffer;
    int bytes;
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int c = 0; c < 6; c++)
        for (int n = 1; n <= LONG; n += LONG - 1) {
            MPI_Request r[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
            MPI_Status s[3] = {{.MPI_ERROR = 77}, {.MPI_ERROR = 77}, {.MPI_ERROR = 77}};
            fill(rank);
            OK(calls[c](out, n, spaced, right, c, WORLD, &r[1]));
            OK(MPI_Recv_init(in, LONG, spaced, MPI_ANY_SOURCE, c, WORLD, &r[0]));
            if (c >= 3)
                fill(rank + 10); /* a persistent send reads its buffer at each start */
            OK(MPI_Startall(c >= 3 ? 2 : 1, r));
            GIVES(MPI_ERR_REQUEST, MPI_Start(&r[0]));
            OK(MPI_Waitall(3, r, s));
            CHECK(got(left + (c >= 3 ? 10 : 0), n) && says(&s[0], left, c, n) && s[0].MPI_ERROR == MPI_SUCCESS);
            CHECK(says(&s[2], MPI_ANY_SOURCE, MPI_ANY_TAG, 0) && (r[1] == MPI_REQUEST_NULL) == (c < 3));
            OK(MPI_Wait(&r[0], s)); /* it is inactive */
            CHECK(says(s, MPI_ANY_SOURCE, MPI_ANY_TAG, 0));
            OK(MPI_Request_free(&r[0]));
            if (c >= 3)
                OK(MPI_Request_free(&r[1]));
            OK(MPI_Barrier(WORLD));
        }
    OK(MPI_Buffer_detach(&buffer, &bytes));
    CHECK(buffer == MPI_BUFFER_AUTOMATIC);
}

static void exchanges(void) {
    enum { LOT = 1 << 19 }; /* so many are sent only once a receive wants them */
    MPI_Request r;
    MPI_Status s = {.MPI_ERROR = 77};
    fill(rank);
    OK(MPI_Sendrecv_replace(out, LONG, MPI_INT, right, 1, left, 1, WORLD, &s));
    CHECK(out[LONG - 1] == left + LONG - 1 && says(&s, left, 1, LONG));
    OK(MPI_Isendrecv_replace(out, LONG, MPI_INT, left, 2, right, MPI_ANY_TAG, WORLD, &r));
    OK(MPI_Wait(&r, &s));
    CHECK(out[LONG - 1] == rank + LONG - 1 && says(&s, right, 2, LONG) && s.MPI_ERROR == 77);
    OK(MPI_Isendrecv(out, 3, spaced, right, 3, in, 2, spaced, left, 3, WORLD, &r));
    GIVES(MPI_ERR_TRUNCATE, MPI_Wait(&r, &s));
    CHECK(got(left, 2) && in[4] == -1);
    /* A test does not wait for the send, though the receive has failed. */
    int flag, *lot = calloc(2 * LOT, sizeof(int));
    OK(MPI_Isendrecv(lot, LOT, MPI_INT, right, 4, in, 1, MPI_INT, left, 5, WORLD, &r));
    OK(MPI_Send(out, 2, MPI_INT, right, 5, WORLD));
    for (int i = 0; i < 3; i++) {
        OK(MPI_Barrier(WORLD));
        OK(MPI_Test(&r, &flag, &s));
        CHECK(!flag);
    }
    OK(MPI_Barrier(WORLD));
    OK(MPI_Recv(lot + LOT, LOT, MPI_INT, left, 4, WORLD, &s));
    GIVES(MPI_ERR_TRUNCATE, MPI_Wait(&r, &s));
    free(lot);
    GIVES(MPI_ERR_TYPE, MPI_Sendrecv(out, 5, MPI_CHAR, right, 3, in, 2, spaced, left, 3, WORLD, &s));
    OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &s));
    CHECK(says(&s, MPI_PROC_NULL, MPI_ANY_TAG, 0));
}

static void probes(void) {
    MPI_Message m;
    MPI_Status s;
    int flag;
    fill(rank);
    OK(MPI_Send(out, 3, spaced, right, 4, WORLD));
    OK(MPI_Probe(left, MPI_ANY_TAG, WORLD, &s));
    CHECK(says(&s, left, 4, 3));
    OK(MPI_Improbe(left, 4, WORLD, &flag, &m, IGNORE));
    CHECK(flag);
    OK(MPI_Iprobe(left, 4, WORLD, &flag, IGNORE));
    CHECK(!flag);
    MPI_Message stale = m;
    GIVES(MPI_ERR_COUNT, MPI_Mrecv(in, -1, spaced, &m, &s)); /* which does not lose it */
    OK(MPI_Mrecv(in, 5, spaced, &m, &s));
    CHECK(m == MPI_MESSAGE_NULL && got(left, 3) && says(&s, left, 4, 3));
    GIVES(MPI_ERR_REQUEST, MPI_Mrecv(in, 5, spaced, &stale, &s));
    OK(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &m, &s));
    CHECK(m == MPI_MESSAGE_NO_PROC);
    OK(MPI_Mrecv(in, 1, MPI_INT, &m, &s));
    CHECK(says(&s, MPI_PROC_NULL, MPI_ANY_TAG, 0));
}

static void several_at_once(void) {
    MPI_Request r[3];
    MPI_Status s[3];
    int flag, index, n, indices[3];
    for (int i = 0; i < 3; i++)
        OK(MPI_Irecv(&in[i], 1, MPI_INT, 0, i, SELF, &r[i]));
    OK(MPI_Testany(3, r, &index, &flag, s));
    CHECK(!flag && index == MPI_UNDEFINED);
    OK(MPI_Ssend(out, 1, MPI_INT, 0, 1, SELF));
    OK(MPI_Testall(3, r, &flag, s));
    CHECK(!flag && r[1] != MPI_REQUEST_NULL);
    OK(MPI_Request_get_status(r[1], &flag, s));
    CHECK(flag && says(s, 0, 1, 1));
    OK(MPI_Request_get_status_some(3, r, &n, indices, s));
    CHECK(n == 1 && indices[0] == 1);
    OK(MPI_Waitany(3, r, &index, s));
    CHECK(index == 1 && says(s, 0, 1, 1) && r[1] == MPI_REQUEST_NULL);

    /* The last fails, and the first never completes. */
    OK(MPI_Ssend(out, 2, MPI_INT, 0, 2, SELF));
    GIVES(MPI_ERR_IN_STATUS, MPI_Waitall(3, r, s));
    GIVES(MPI_ERR_PENDING, s[0].MPI_ERROR);
    OK(s[1].MPI_ERROR);
    GIVES(MPI_ERR_TRUNCATE, s[2].MPI_ERROR);

    OK(MPI_Issend(out, 1, MPI_INT, 0, 9, SELF, &r[1]));
    for (int i = 0; i < 2; i++) {
        OK(MPI_Cancel(&r[i]));
        OK(MPI_Waitsome(3, r, &n, indices, s));
        OK(MPI_Test_cancelled(s, &flag));
        CHECK(n == 1 && indices[0] == i && flag);
    }
    OK(MPI_Testsome(3, r, &n, indices, s));
    CHECK(n == MPI_UNDEFINED);

    /* The first look at a cancelled send to oneself is final. */
    for (int i = 0; i < 20; i++) {
        OK(MPI_Issend(out, 1, MPI_INT, 0, 9, SELF, &r[1]));
        OK(MPI_Cancel(&r[1]));
        OK(MPI_Test(&r[1], &flag, s));
        CHECK(flag);
    }
}

static void freed_requests(void) {
    MPI_Request r;
    MPI_Comm comm;
    fill(rank);
    OK(MPI_Irecv(in, 4, spaced, left, 5, WORLD, &r));
    OK(MPI_Request_free(&r));
    OK(MPI_Send(out, 4, spaced, right, 5, WORLD));
    OK(MPI_Sendrecv(NULL, 0, MPI_INT, right, 6, NULL, 0, MPI_INT, left, 6, WORLD, IGNORE));
    CHECK(got(left, 4));

    /* A request outlives its communicator, and keeps the error handler of that. */
    OK(MPI_Comm_dup(WORLD, &comm));
    OK(MPI_Recv_init(in, 1, MPI_INT, left, 0, comm, &r));
    OK(MPI_Send(out, 2, MPI_INT, right, 0, comm));
    OK(MPI_Comm_free(&comm));
    OK(MPI_Start(&r));
    GIVES(MPI_ERR_TRUNCATE, MPI_Wait(&r, IGNORE));
    OK(MPI_Request_free(&r));
}

static void attached_buffers(void) {
    static char room[sizeof(int) * LONG + MPI_BSEND_OVERHEAD];
    MPI_Request flushes[2];
    void *buffer;
    int bytes, flag;
    GIVES(MPI_ERR_BUFFER, MPI_Bsend(out, 1, MPI_INT, 0, 0, SELF));
    OK(MPI_Comm_attach_buffer(SELF, room, sizeof room));
    GIVES(MPI_ERR_BUFFER, MPI_Comm_attach_buffer(SELF, room, sizeof room));
    GIVES(MPI_ERR_BUFFER, MPI_Bsend(out, 1, MPI_INT, rank, 0, WORLD));
    for (int round = 0; round < 2; round++) {
        fill(round);
        OK(MPI_Bsend(out, LONG, spaced, 0, 0, SELF));
        GIVES(MPI_ERR_BUFFER, MPI_Bsend(out, 1, MPI_INT, 0, 0, SELF));
        fill(99);
        for (int i = 0; i < 2; i++) {
            OK(MPI_Comm_iflush_buffer(SELF, &flushes[i]));
            OK(MPI_Test(&flushes[i], &flag, IGNORE));
            CHECK(!flag);
        }
        OK(MPI_Recv(in, LONG, spaced, 0, 0, SELF, IGNORE));
        OK(MPI_Waitall(2, flushes, MPI_STATUSES_IGNORE));
        CHECK(got(round, LONG));
    }
    OK(MPI_Comm_detach_buffer(SELF, &buffer, &bytes));
    CHECK(buffer == room && bytes == sizeof room);
}

static void partitions(void) {
    MPI_Request r[2];
    MPI_Status s[2];
    int flag;
    OK(MPI_Precv_init(in, 2, LONG / 2, spaced, left, 0, WORLD, MPI_INFO_NULL, &r[0]));
    OK(MPI_Psend_init(out, 4, LONG / 4, spaced, right, 0, WORLD, MPI_INFO_NULL, &r[1]));
    GIVES(MPI_ERR_REQUEST, MPI_Pready(0, r[1]));
    for (int round = 0; round < 2; round++) {
        OK(MPI_Startall(2, r));
        fill(rank + round);
        OK(MPI_Barrier(WORLD));
        GIVES(MPI_ERR_ARG, MPI_Pready_range(0, 4, r[1]));
        GIVES(MPI_ERR_REQUEST, MPI_Request_free(&r[1]));
        OK(MPI_Pready_range(0, 1, r[1]));
        do
            OK(MPI_Parrived(r[0], 0, &flag));
        while (!flag);
        CHECK(got(left + round, LONG / 2));
        in[0] = 1234; /* the partition is the program's now */
        OK(MPI_Test(&r[1], &flag, s));
        CHECK(!flag);
        OK(MPI_Pready_list(2, (int[]){3, 2}, r[1]));
        OK(MPI_Waitall(2, r, s));
        CHECK(in[0] == 1234 && says(s, left, 0, LONG));
        in[0] = left + round;
        CHECK(got(left + round, LONG));
    }
    OK(MPI_Request_free(&r[0]));
    OK(MPI_Request_free(&r[1]));
}

static int query(void *frees, MPI_Status *s) {
    s->MPI_SOURCE = 5, s->MPI_TAG = 6;
    return MPI_Status_set_elements(s, MPI_INT, 7);
}
static int release(void *frees) { return ++*(int *)frees > 1 ? MPI_ERR_OTHER : MPI_SUCCESS; }
static int cancel(void *frees, int complete) { return complete ? MPI_SUCCESS : MPI_ERR_TAG; }

static void *complete(void *request) {
    MPI_Request r = *(MPI_Request *)request;
    OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 1, SELF));
    OK(MPI_Grequest_complete(r));
    return NULL;
}

static void generalized_among_messages(void) {
    MPI_Request r[3], copy;
    MPI_Status s;
    pthread_t thread;
    int frees = 0, index;
    OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, SELF, &r[0]));
    OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 1, SELF, &r[1]));
    OK(MPI_Grequest_start(query, release, cancel, &frees, &r[2]));
    GIVES(MPI_ERR_TAG, MPI_Cancel(&r[2]));
    CHECK(pthread_create(&thread, NULL, complete, &r[2]) == 0);
    OK(MPI_Waitany(3, r, &index, &s));
    CHECK(index == 1);
    OK(MPI_Waitany(3, r, &index, &s));
    CHECK(index == 2 && says(&s, 5, 6, 7) && frees == 1 && pthread_join(thread, NULL) == 0);
    GIVES(MPI_ERR_REQUEST, MPI_Grequest_complete(r[0]));
    OK(MPI_Request_free(&r[0])); /* no message ever comes, and MPI_Finalize must not wait for one */

    OK(MPI_Grequest_start(query, release, cancel, &frees, &r[2]));
    copy = r[2];
    OK(MPI_Request_free(&r[2]));
    CHECK(frees == 1);
    GIVES(MPI_ERR_OTHER, MPI_Grequest_complete(copy));
    CHECK(frees == 2);
}

static void bad_arguments(void) {
    MPI_Request r[2], stale;
    int flag;
    GIVES(MPI_ERR_RANK, MPI_Send(out, 1, MPI_INT, size, 0, WORLD));
    GIVES(MPI_ERR_RANK, MPI_Isend(out, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, r));
    GIVES(MPI_ERR_RANK, MPI_Iprobe(-77, 0, WORLD, &flag, IGNORE));
    GIVES(MPI_ERR_TAG, MPI_Ssend(out, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    GIVES(MPI_ERR_TAG, MPI_Recv(in, 1, MPI_INT, 0, -77, WORLD, IGNORE));
    GIVES(MPI_ERR_COUNT, MPI_Irecv(in, -1, MPI_INT, 0, 0, WORLD, r));
    GIVES(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    GIVES(MPI_ERR_TYPE, MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    GIVES(MPI_ERR_COMM, MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    GIVES(MPI_ERR_ARG, MPI_Isend(out, 1, MPI_INT, 0, 0, WORLD, NULL));
    GIVES(MPI_ERR_ARG, MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE));
    GIVES(MPI_ERR_COUNT, MPI_Waitall(-1, r, MPI_STATUSES_IGNORE));

    OK(MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, r));
    GIVES(MPI_ERR_REQUEST, MPI_Start(r));
    stale = r[1] = r[0];
    OK(MPI_Waitall(2, r, MPI_STATUSES_IGNORE)); /* it is there twice, and must be freed once */
    GIVES(MPI_ERR_REQUEST, MPI_Cancel(&r[0]));
    for (int i = 0; i < 2; i++)
        OK(MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &r[i]));
    CHECK(r[0] != r[1]);
    GIVES(MPI_ERR_REQUEST, MPI_Wait(&stale, IGNORE));
    OK(MPI_Waitall(2, r, MPI_STATUSES_IGNORE));
}

static void finalize_finishes_freed_requests(void) {
    MPI_Request r;
    fill(rank);
    OK(MPI_Irecv(in, LONG, spaced, left, 8, WORLD, &r));
    OK(MPI_Request_free(&r));
    OK(MPI_Isend(out, LONG, spaced, right, 8, WORLD, &r));
    OK(MPI_Request_free(&r));
    OK(MPI_Type_free(&spaced));
    OK(MPI_Finalize());
    CHECK(got(left, LONG));
}

int main(void) {
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    modes_and_forms();
    exchanges();
    probes();
    several_at_once();
    freed_requests();
    attached_buffers();
    partitions();
    generalized_among_messages();
    bad_arguments();
    finalize_finishes_freed_requests();
    return 0;
}
