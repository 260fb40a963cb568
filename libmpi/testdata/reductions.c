// run: -n 3
//
// The collectives that reduce, with predefined operations and with the program's own.
#include <complex.h>
#include <stddef.h>
#include <stdint.h>

#include "check.h"
#include "forms.h"

static void predefined(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    double sum = rank + 0.5;
    COLLECTIVE(Allreduce, allreduce, MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, world);
    CHECK(sum == 4.5);

    long double complex z = 1 + rank * I, product = 0;
    COLLECTIVE(Reduce, reduce, &z, rank == 2 ? &product : NULL, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, 2, world);
    CHECK(product == (rank == 2 ? -1 + 3 * I : 0));

    int truth = 2 << rank, odd = -1;
    COLLECTIVE(Scan, scan, &truth, &odd, 1, MPI_INT, MPI_LXOR, world);
    CHECK(!odd == (rank == 1));
    COLLECTIVE(Exscan, exscan, &truth, rank == 0 ? NULL : &odd, 1, MPI_INT, MPI_BOR, world);
    CHECK(rank == 0 || odd == (2 << rank) - 2);

    /* The padding of a pair is not written. */
    struct { short value, padding; int index; } pairs[3];
    for (int i = 0; i < 3; i++)
        pairs[i].value = i == rank ? 9 : 1, pairs[i].padding = rank, pairs[i].index = rank;
    COLLECTIVE(Reduce_scatter, reduce_scatter, MPI_IN_PLACE, pairs, (int[]){0, 1, 2}, MPI_SHORT_INT, MPI_MAXLOC, world);
    for (int i = 0; i < rank; i++)
        CHECK(pairs[i].value == 9 && pairs[i].index == rank - 1 + i && pairs[i].padding == rank);

    float floats[] = {rank, -rank, 7}, least;
    COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, floats, &least, 1, MPI_FLOAT, MPI_MIN, world);
    CHECK(least == ((float[]){0, -2, 7})[rank]);
    COLLECTIVE(Allreduce, allreduce, NULL, NULL, 0, MPI_INT, MPI_MAX, world);
}

/* A number is a string of digits. One datatype for it has gaps and a lower bound, and another has neither. */
typedef struct { long before, digits, between, scale; } number;
static MPI_Datatype gapped, dense, expected_type;

static number *number_at(void *buffer, int i) { return (number *)((char *)buffer - offsetof(number, between)) + i; }

/* append writes the digits of inout after those of in, and so does not commute. */
static void append(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    CHECK(*type == expected_type && MPI_Type_size(*type, &bytes) == MPI_SUCCESS && bytes == 2 * sizeof(long));
    for (int i = 0; i < *count; i++) {
        number *left = number_at(in, i), *right = number_at(inout, i);
        right->digits += left->digits * right->scale;
        right->scale *= left->scale;
    }
}

static void append_dense(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    long (*left)[2] = in, (*right)[2] = inout;
    CHECK(*type == dense && (uintptr_t)in % 16 == 0 && (uintptr_t)inout % 16 == 0);
    for (int i = 0; i < *count; i++) {
        right[i][0] += left[i][0] * right[i][1];
        right[i][1] *= left[i][1];
    }
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++)
        number_at(inout, i)->digits += number_at(in, i)->digits;
}

enum { MANY = 6000 }; /* enough to be cut into pieces */
static number numbers[MANY];
static void *const buffer = &numbers[0].between;

static void reset(void) {
    for (int i = 0; i < MANY; i++)
        numbers[i] = (number){-1, (rank + i) % 10, -1, 10};
}

/* check_digits checks count results, from the first on, of the ranks below end. */
static void check_digits(int first, int count, int end) {
    for (int i = 0; i < count; i++) {
        long want = 0;
        for (int r = 0; r < end; r++)
            want = 10 * want + (r + first + i) % 10;
        CHECK(numbers[i].digits == want && numbers[i].before == -1 && numbers[i].between == -1);
    }
    reset();
}

static void own_operations(int count) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Op op;
    int commutes, counts[] = {count - 1, 0, 1};
    expected_type = gapped;
    reset();
    OK(MPI_Op_create(append, 0, &op));
    CHECK(MPI_Op_commutative(op, &commutes) == MPI_SUCCESS && !commutes);
    COLLECTIVE(Allreduce, allreduce, MPI_IN_PLACE, buffer, count, gapped, op, world);
    check_digits(0, count, 3);
    COLLECTIVE(Reduce, reduce, rank == 1 ? MPI_IN_PLACE : buffer, buffer, count, gapped, op, 1, world);
    check_digits(0, rank == 1 ? count : 0, 3);
    COLLECTIVE(Scan, scan, MPI_IN_PLACE, buffer, count, gapped, op, world);
    check_digits(0, count, rank + 1);
    COLLECTIVE(Exscan, exscan, MPI_IN_PLACE, buffer, count, gapped, op, world);
    check_digits(0, count, rank == 0 ? 1 : rank);
    COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, MPI_IN_PLACE, buffer, count / 3, gapped, op, world);
    check_digits(rank * count / 3, count / 3, 3);
    COLLECTIVE(Reduce_scatter, reduce_scatter, MPI_IN_PLACE, buffer, counts, gapped, op, world);
    check_digits(rank == 0 ? 0 : count - 1, counts[rank], 3);
    OK(MPI_Op_free(&op));

    _Alignas(16) long packed[2] = {rank + 1, 10};
    OK(MPI_Op_create_c(append_dense, 0, &op));
    COLLECTIVE(Allreduce, allreduce, MPI_IN_PLACE, packed, 1, dense, op, world);
    CHECK(packed[0] == 123 && packed[1] == 1000);
    OK(MPI_Op_free(&op));

    OK(MPI_Op_create(add, 1, &op));
    COLLECTIVE(Allreduce, allreduce, MPI_IN_PLACE, buffer, count, gapped, op, world);
    for (int i = 0; i < count; i++)
        CHECK(numbers[i].digits == i % 10 + (i + 1) % 10 + (i + 2) % 10 && numbers[i].between == -1);
    OK(MPI_Op_free(&op));
}

static void freed_while_in_use(void) {
    MPI_Op op;
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Op_create(append, 0, &op));
    OK(MPI_Type_dup(gapped, &type));
    expected_type = type;
    reset();
    OK(MPI_Allreduce_init(MPI_IN_PLACE, buffer, MANY, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    MPI_Op stale = op;
    OK(MPI_Op_free(&op));
    OK(MPI_Type_free(&type));
    CHECK(op == MPI_OP_NULL);
    GIVES(MPI_ERR_OP, MPI_Op_free(&stale));
    for (int round = 0; round < 2; round++) {
        OK(MPI_Start(&request));
        for (int done = 0; !done;)
            OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        check_digits(0, MANY, 3);
    }
    OK(MPI_Request_free(&request));
}

static void local(void) {
    MPI_Op op;
    number left = {0, 1, 0, 10}, right = {0, 2, 0, 10};
    expected_type = gapped;
    OK(MPI_Op_create(append, 0, &op));
    OK(MPI_Reduce_local(&left.between, &right.between, 1, gapped, op));
    CHECK(left.digits == 1 && right.digits == 12);
    OK(MPI_Op_free(&op));
    OK(MPI_Reduce_local(&left.between, &right.between, 1, gapped, MPI_SUM));
    CHECK(right.digits == 13 && right.scale == 110 && right.between == 0);
}

#ifdef MPICH_VERSION
static void add_by_value(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state) {
    CHECK(count == 1 && type == MPI_INT && *(int *)state == 0);
    *(int *)inout += *(int *)in;
}

static void destroy(void *state) { ++*(int *)state; }

/* The state of an operation of MPICH's bindings is destroyed once, after its last use. */
static void with_state(void) {
    MPI_Op op;
    MPI_Request request;
    int destroyed = 0, sum = rank;
    OK(MPIX_Op_create_x(add_by_value, destroy, 1, &destroyed, &op));
    OK(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request));
    OK(MPI_Op_free(&op));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(sum == 3 && destroyed == 1);
}
#endif

/* Only one rank makes these mistakes, and the communicator still works afterwards. */
static void bad_arguments(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Op op = MPI_SUM;
    MPI_Request request;
    int in[4] = {0}, out[4];
    GIVES(MPI_ERR_OP, MPI_Op_free(&op));
    GIVES(MPI_ERR_ARG, MPI_Op_create(NULL, 0, &op));
    GIVES(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, world));
    GIVES(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, world));
    GIVES(MPI_ERR_OP, MPI_Iallreduce(in, out, 1, MPI_FLOAT, MPI_BAND, world, &request));
    GIVES(MPI_ERR_OP, MPI_Reduce(in, out, 1, MPI_INT, MPI_MAXLOC, 0, world));
    GIVES(MPI_ERR_TYPE, MPI_Reduce(in, out, 1, MPI_DATATYPE_NULL, MPI_SUM, 0, world));
    GIVES(MPI_ERR_ROOT, MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, -9, world));
    GIVES(MPI_ERR_BUFFER, MPI_Reduce(in, in + 1, 2, MPI_INT, MPI_SUM, 0, world));
    GIVES(MPI_ERR_BUFFER, MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 1, world));
    GIVES(MPI_ERR_BUFFER, MPI_Scan(in, NULL, 1, MPI_INT, MPI_SUM, world));
    GIVES(MPI_ERR_COUNT, MPI_Reduce_scatter(in, out, (int[]){1, -1, 1}, MPI_INT, MPI_SUM, world));
    GIVES(MPI_ERR_ARG, MPI_Reduce_scatter(in, out, NULL, MPI_INT, MPI_SUM, world));
    GIVES(MPI_ERR_COUNT, MPI_Reduce_scatter_block(in, out, -1, MPI_INT, MPI_SUM, world));
    GIVES(MPI_ERR_BUFFER, MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM));
    GIVES(MPI_ERR_OP, MPI_Reduce_local(in, out, 1, MPI_BYTE, MPI_MAX));
}

int main(void) {
    MPI_Datatype fields;
    start();
    OK(MPI_Type_create_indexed_block(2, 1, (int[]){-1, 1}, MPI_LONG, &fields));
    OK(MPI_Type_create_resized(fields, -(MPI_Aint)offsetof(number, between), sizeof(number), &gapped));
    OK(MPI_Type_contiguous(2, MPI_LONG, &dense));
    OK(MPI_Type_commit(&gapped));
    OK(MPI_Type_commit(&dense));
    if (rank == 0)
        bad_arguments();
    for (form = 0; form < FORMS; form++) {
        predefined();
        own_operations(3);
        own_operations(MANY);
    }
    freed_while_in_use();
    local();
#ifdef MPICH_VERSION
    with_state();
#endif
    OK(MPI_Finalize());
}
