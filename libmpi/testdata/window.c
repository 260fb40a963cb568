// One-sided access: each flavour and synchronization, datatypes, atomicity, and what is refused.
//
// run: -n 3
// run: -n 3 --transports tcp
#include <stdint.h>

#include "check.h"

static int next, previous;

static MPI_Datatype vector(int count, int length, int stride, MPI_Datatype old) {
    MPI_Datatype t;
    OK(MPI_Type_vector(count, length, stride, old, &t));
    OK(MPI_Type_commit(&t));
    return t;
}

static MPI_Win create(void *base, MPI_Aint bytes, int unit) {
    MPI_Win w;
    OK(MPI_Win_create(base, bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &w));
    OK(MPI_Win_set_errhandler(w, MPI_ERRORS_RETURN));
    return w;
}

/* Every second int goes to every third, in more blocks than one request takes. Each rank has its own unit. */
static void strides(int allocated) {
    enum { N = 5000 };
    static int own[3 * N + 6], from[2 * N], back[2 * N];
    int *memory = own;
    MPI_Win w;
    if (allocated)
        OK(MPI_Win_allocate(sizeof own, 4 * (rank + 1), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &w));
    else
        w = create(own, sizeof own, 4 * (rank + 1));
    MPI_Datatype second = vector(N, 1, 2, MPI_INT), third = vector(N, 1, 3, MPI_INT);
    MPI_Aint at = 6 / (next + 1);
    for (int i = 0; i < 2 * N; i++)
        from[i] = i + rank, back[i] = -1;
    OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, w));
    OK(MPI_Put(from, 1, second, next, at, 1, third, w));
    OK(MPI_Win_fence(0, w));
    OK(MPI_Get_accumulate(from, 1, second, back, 1, second, next, at, 1, third, MPI_SUM, w));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w));
    for (int i = 0; i < 3 * N + 6; i++)
        CHECK(memory[i] == (i < 6 || i % 3 ? 0 : 2 * ((i - 6) / 3 * 2 + previous)));
    for (int i = 0; i < 2 * N; i++)
        CHECK(back[i] == (i % 2 ? -1 : from[i]));

    /* A request and a flush each complete an access, whether or not the other comes too. */
    for (int flush = 0; flush < 2; flush++) {
        MPI_Request r;
        back[2 * N - 2] = -1;
        OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w));
        OK(MPI_Rget(back, 1, second, next, at, 1, third, w, &r));
        OK(flush ? MPI_Win_flush(next, w) : MPI_Wait(&r, MPI_STATUS_IGNORE));
        CHECK(back[2 * N - 2] == 2 * from[2 * N - 2]);
        back[0] = 77;
        OK(MPI_Wait(&r, MPI_STATUS_IGNORE));
        OK(MPI_Win_unlock(next, w));
        CHECK(back[0] == 77);
    }
    OK(MPI_Type_free(&second));
    OK(MPI_Type_free(&third));
    OK(MPI_Win_free(&w));
    CHECK(w == MPI_WIN_NULL);
}

/* Elements of many types, some unaligned, lie in one window, and every rank changes them at once. */
static void atomics(void) {
    enum { ROUNDS = 50, WIDE = 0, COUNT = 17, FLAG = 28, PAIRS = 32, SWAP = 48, ORDER = 56 };
    struct { short value, gap; int index; } pairs[2], mine[2] = {{rank, 0, 10 + rank}, {-rank - 1, 0, 10 + rank}};
    char *memory;
    MPI_Win w;
    OK(MPI_Win_allocate(128, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &w));
    memcpy(memory + PAIRS, (short[]){-9, 5, 0, 0, -9, 6, 0, 0}, 16);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Win_lock_all(0, w));
    long double half = 0.5L;
    int64_t one = 1, old;
    int two = 2, zero = 0, won, winners, own = rank + 1;
    for (int i = 0; i < ROUNDS; i++) {
        OK(MPI_Accumulate(&half, 1, MPI_LONG_DOUBLE, 0, WIDE, 1, MPI_LONG_DOUBLE, MPI_SUM, w));
        OK(MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, COUNT, MPI_SUM, w));
        OK(MPI_Win_flush_local(0, w));
    }
    OK(MPI_Accumulate(&two, 1, MPI_INT, 0, FLAG, 1, MPI_INT, MPI_LXOR, w));
    OK(MPI_Accumulate(mine, 2, MPI_SHORT_INT, 0, PAIRS, 2, MPI_SHORT_INT, MPI_MAXLOC, w));
    OK(MPI_Compare_and_swap(&own, &zero, &won, MPI_INT, 0, SWAP, w));

    /* One origin's operations keep their order, also where a fetch is longer than its operand. */
    int seen[2] = {-1, -1}, last = -1;
    OK(MPI_Accumulate((int[]){3, 4}, 2, MPI_INT, next, ORDER, 2, MPI_INT, MPI_REPLACE, w));
    OK(MPI_Get_accumulate(&two, 1, MPI_INT, seen, 2, MPI_INT, next, ORDER, 2, MPI_INT, MPI_PROD, w));
    OK(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &last, 1, MPI_INT, next, ORDER, 1, MPI_INT, MPI_NO_OP, w));
    OK(MPI_Win_flush_all(w));
    CHECK(seen[0] == 3 && seen[1] == 4 && last == 6);
    OK(MPI_Fetch_and_op(&last, &last, MPI_INT, next, ORDER + 4, MPI_REPLACE, w));
    OK(MPI_Win_flush(next, w));
    CHECK(last == 4);

    won = won == 0;
    OK(MPI_Allreduce(&won, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    MPI_Request r;
    OK(MPI_Rget_accumulate(NULL, 0, MPI_INT, pairs, 2, MPI_SHORT_INT, 0, PAIRS, 2, MPI_SHORT_INT, MPI_NO_OP, w, &r));
    OK(MPI_Wait(&r, MPI_STATUS_IGNORE));
    CHECK(pairs[0].value == size - 1 && pairs[0].index == 9 + size && pairs[1].value == -1 && pairs[1].index == 10);
    OK(MPI_Win_unlock_all(w));
    CHECK(winners == 1);
    if (rank == 0) {
        memcpy(&old, memory + COUNT, sizeof old);
        memcpy(pairs, memory + PAIRS, sizeof pairs);
        CHECK(*(long double *)memory == half * ROUNDS * size && old == ROUNDS * size);
        CHECK(*(int *)(memory + FLAG) == size % 2 && pairs[0].gap == 5 && pairs[1].gap == 6);
    }
    OK(MPI_Win_free(&w));
}

/* MPI forbids changing an operand before a flush, but programs do it with short ones, which MPICH sends at once. */
static void reused_operand(void) {
    enum { COUNT = 2000 };
    long *sum;
    MPI_Win w;
    OK(MPI_Win_allocate(sizeof *sum, sizeof *sum, MPI_INFO_NULL, MPI_COMM_WORLD, &sum, &w));
    *sum = 0;
    OK(MPI_Win_fence(0, w));
    for (long i = 1; i <= COUNT; i++)
        OK(MPI_Accumulate(&i, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, MPI_SUM, w));
    OK(MPI_Win_fence(0, w));
    CHECK(*sum == COUNT * (COUNT + 1) / 2);
    OK(MPI_Win_free(&w));
}

/* An access runs on from one attachment into the next, and follows memory that is attached again. */
static void dynamic(void) {
    int *memory, data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    MPI_Aint own, theirs;
    MPI_Win w;
    OK(MPI_Alloc_mem(sizeof data, MPI_INFO_NULL, &memory));
    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w));
    OK(MPI_Win_set_errhandler(w, MPI_ERRORS_RETURN));
    OK(MPI_Get_address(memory, &own));
    OK(MPI_Sendrecv(&own, 1, MPI_AINT, previous, 0, &theirs, 1, MPI_AINT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int cut = 2; cut <= 6; cut += 4) {
        OK(MPI_Win_attach(w, memory + cut, 4 * (8 - cut)));
        OK(MPI_Win_attach(w, memory, 4 * cut));
        GIVES(MPI_ERR_RMA_ATTACH, MPI_Win_attach(w, memory + 1, 4));
        memset(memory, 0, sizeof data);
        OK(MPI_Win_fence(0, w));
        OK(MPI_Accumulate(data, 8, MPI_INT, next, theirs, 8, MPI_INT, MPI_SUM, w));
        GIVES(MPI_ERR_RMA_RANGE, MPI_Put(data, 1, MPI_INT, next, theirs + sizeof data, 1, MPI_INT, w));
        GIVES(MPI_ERR_RMA_RANGE, MPI_Accumulate(data, 1, MPI_INT, next, theirs + 4 * cut - 2, 1, MPI_INT, MPI_SUM, w));
        OK(MPI_Win_fence(0, w));
        CHECK(memcmp(memory, data, sizeof data) == 0);
        OK(MPI_Win_detach(w, memory));
        OK(MPI_Win_detach(w, memory + cut));
    }
    OK(MPI_Win_fence(0, w));
    GIVES(MPI_ERR_RMA_RANGE, MPI_Get(data, 1, MPI_INT, next, theirs, 1, MPI_INT, w));
    GIVES(MPI_ERR_BASE, MPI_Win_detach(w, memory));
    OK(MPI_Win_free(&w));
    OK(MPI_Free_mem(memory));
    GIVES(MPI_ERR_BASE, MPI_Free_mem(memory));
}

/* Rank r has r ints. An exclusive lock keeps plain loads and stores apart. */
static void shared(void) {
    int *own, *first, *part, unit;
    MPI_Aint bytes;
    MPI_Win w;
    OK(MPI_Win_allocate_shared(4 * rank, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &w));
    OK(MPI_Win_shared_query(w, MPI_PROC_NULL, &bytes, &unit, &first));
    CHECK(bytes == 4 && unit == 4);
    OK(MPI_Win_shared_query(w, 0, &bytes, &unit, &part));
    CHECK(bytes == 0 && part == NULL);
    OK(MPI_Win_shared_query(w, 2, &bytes, &unit, &part));
    CHECK(bytes == 8 && part == first + 1 && (rank != 2 || part == own));
    for (int i = 0; i < 20; i++) {
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w));
        int count = *first;
        OK(MPI_Win_sync(w));
        *first = count + 1;
        OK(MPI_Win_unlock(1, w));
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Win_fence(0, w));
    if (rank < 2)
        OK(MPI_Put(&size, 1, MPI_INT, 2, rank, 1, MPI_INT, w));
    OK(MPI_Win_fence(0, w));
    CHECK(*first == 20 * size && part[0] == size && part[1] == size);
    OK(MPI_Win_free(&w));
}

static void partners(void) {
    int cell = -1, done;
    MPI_Win w = create(&cell, sizeof cell, 1);
    MPI_Group all, origin, target;
    OK(MPI_Win_get_group(w, &all));
    OK(MPI_Group_incl(all, 1, &previous, &origin));
    OK(MPI_Group_incl(all, 1, &next, &target));
    for (int round = 0; round < 2; round++) {
        int value = 10 * round + rank;
        OK(MPI_Win_post(origin, 0, w));
        OK(MPI_Win_start(target, 0, w));
        OK(MPI_Put(&value, 1, MPI_INT, next, 0, 1, MPI_INT, w));
        GIVES(MPI_ERR_RMA_SYNC, MPI_Put(&value, 1, MPI_INT, previous, 0, 1, MPI_INT, w));
        GIVES(MPI_ERR_RMA_SYNC, MPI_Win_free(&w));
        OK(MPI_Win_complete(w));
        for (done = 0; round == 1 && !done;)
            OK(MPI_Win_test(w, &done));
        GIVES(done ? MPI_ERR_RMA_SYNC : MPI_SUCCESS, MPI_Win_wait(w));
        CHECK(cell == 10 * round + previous);
    }
    OK(MPI_Group_free(&all));
    OK(MPI_Group_free(&origin));
    OK(MPI_Group_free(&target));
    OK(MPI_Win_free(&w));
}

static void properties(void) {
    char text[MPI_MAX_OBJECT_NAME], *base, *attribute;
    int length = sizeof text, found, *flavor;
    MPI_Info hints;
    MPI_Win w;
    OK(MPI_Info_create(&hints));
    OK(MPI_Info_set(hints, "mpi_minimum_memory_alignment", "65536"));
    OK(MPI_Info_set(hints, "no_locks", "true"));
    OK(MPI_Win_allocate(10, 1, hints, MPI_COMM_WORLD, &base, &w));
    OK(MPI_Info_free(&hints));
    OK(MPI_Win_get_attr(w, MPI_WIN_BASE, &attribute, &found));
    CHECK(found && attribute == base && (uintptr_t)base % 65536 == 0);
    OK(MPI_Win_get_attr(w, MPI_WIN_CREATE_FLAVOR, &flavor, &found));
    CHECK(found && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
    OK(MPI_Win_get_info(w, &hints));
    OK(MPI_Info_get_string(hints, "no_locks", &length, text, &found));
    CHECK(found && strcmp(text, "true") == 0);
    OK(MPI_Info_free(&hints));
    OK(MPI_Win_set_name(w, "halo"));
    OK(MPI_Win_get_name(w, text, &length));
    CHECK(length == 4 && strcmp(text, "halo") == 0);
    OK(MPI_Win_free(&w));
}

static void refusals(void) {
    int memory[4] = {0}, data[5] = {1, 1, 1, 1, 1};
    const MPI_Aint huge = (MPI_Aint)1 << 62;
    void *base;
    MPI_Win w;
    GIVES(MPI_ERR_SIZE, MPI_Win_create(memory, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w));
    GIVES(MPI_ERR_DISP, MPI_Win_create(memory, 4, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &w));
    GIVES(MPI_ERR_BASE, MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w));
    GIVES(MPI_ERR_NO_MEM, MPI_Win_allocate(rank == 1 ? huge : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &w));
    GIVES(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(rank == 1 ? huge : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &w));
    GIVES(MPI_ERR_NO_MEM, MPI_Alloc_mem(huge, MPI_INFO_NULL, &base));
    GIVES(MPI_ERR_ARG, MPI_Alloc_mem(8, MPI_INFO_NULL, NULL));
    GIVES(MPI_ERR_WIN, MPI_Win_fence(0, MPI_WIN_NULL));

    w = create(memory, sizeof memory, 4);
    MPI_Datatype backwards = vector(2, 1, -1, MPI_INT);
    GIVES(MPI_ERR_RMA_SYNC, MPI_Put(data, 1, MPI_INT, next, 0, 1, MPI_INT, w));
    GIVES(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(w, data, 4));
    GIVES(MPI_ERR_LOCKTYPE, MPI_Win_lock(-1, 0, 0, w));
    GIVES(MPI_ERR_ASSERT, MPI_Win_fence(1, w));
    OK(MPI_Win_fence(0, w));
    OK(MPI_Put(data, 1, MPI_INT, MPI_PROC_NULL, 100, 1, MPI_INT, w));
    GIVES(MPI_ERR_RANK, MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, w));
    GIVES(MPI_ERR_COUNT, MPI_Put(data, 1, MPI_INT, next, 0, -1, MPI_INT, w));
    GIVES(MPI_ERR_BUFFER, MPI_Get(NULL, 1, MPI_INT, next, 0, 1, MPI_INT, w));
    GIVES(MPI_ERR_DISP, MPI_Put(data, 1, MPI_INT, next, -1, 1, MPI_INT, w));
    GIVES(MPI_ERR_RMA_RANGE, MPI_Put(data, 5, MPI_INT, next, 0, 5, MPI_INT, w));
    GIVES(MPI_ERR_RMA_RANGE, MPI_Put(data, 1, MPI_INT, next, huge, 1, MPI_INT, w));
    GIVES(MPI_ERR_RMA_RANGE, MPI_Put(data, 2, MPI_INT, next, 0, 1, backwards, w));
    GIVES(MPI_ERR_TYPE, MPI_Put(data, 2, MPI_INT, next, 0, 1, MPI_INT, w));
    GIVES(MPI_ERR_TYPE, MPI_Get(data, 1, MPI_INT, next, 0, 2, MPI_INT, w));
    GIVES(MPI_ERR_TYPE, MPI_Accumulate(data, 1, MPI_FLOAT, next, 0, 1, MPI_INT, MPI_SUM, w));
    GIVES(MPI_ERR_TYPE, MPI_Compare_and_swap(data, data + 1, data + 2, MPI_FLOAT, next, 0, w));
    GIVES(MPI_ERR_OP, MPI_Accumulate(data, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BXOR, w));
    GIVES(MPI_ERR_OP, MPI_Accumulate(data, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_NO_OP, w));
    OK(MPI_Type_free(&backwards));
    OK(MPI_Win_free(&w));
    CHECK(!memory[0] && !memory[1] && !memory[2] && !memory[3]);
}

int main(void) {
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    strides(0);
    strides(1);
    atomics();
    reused_operand();
    dynamic();
    shared();
    partners();
    properties();
    refusals();
    OK(MPI_Finalize());
    return 0;
}
