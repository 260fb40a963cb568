// run: -n 3
//
// The collectives that move data: each form, in place, with gaps, between groups, and with bad arguments.
#include "check.h"
#include "forms.h"

enum { N = 3, GAP = -7, ROOM = 8 * N };

static int in[ROOM], out[ROOM];
static MPI_Datatype spaced; /* an int and then a gap */

/* reset fills in with numbers that tell the rank, and out with gaps. */
static void reset(void) {
    for (int i = 0; i < ROOM; i++) {
        in[i] = 100 * rank + i;
        out[i] = GAP;
    }
}

#define HOLDS(array, ...) CHECK(memcmp(array, (int[]){__VA_ARGS__}, sizeof (int[]){__VA_ARGS__}) == 0)

static const int counts[N] = {1, 0, 2}, displs[N] = {3, 1, 0}, ones[N] = {1, 1, 1};

static void rooted(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype null = MPI_DATATYPE_NULL;
    reset();
    if (rank == 1) {
        COLLECTIVE(Bcast, bcast, in, 2, MPI_INT, 1, world);
    } else {
        COLLECTIVE(Bcast, bcast, out, 2, spaced, 1, world);
        HOLDS(out, 100, GAP, 101, GAP);
    }

    /* What only the root uses is nonsense on the other ranks. */
    reset();
    if (rank == 1) {
        out[2] = 5;
        COLLECTIVE(Gather, gather, MPI_IN_PLACE, -1, null, out, 1, spaced, 1, world);
        HOLDS(out, 0, GAP, 5, GAP, 200, GAP);
        reset();
        COLLECTIVE(Gatherv, gatherv, NULL, 0, MPI_INT, out, counts, displs, MPI_INT, 1, world);
        HOLDS(out, 200, 201, GAP, 0, GAP);
        static const int constant[] = {10, 0, 11, 0, 12};
        COLLECTIVE(Scatter, scatter, constant, 1, spaced, MPI_IN_PLACE, -1, null, 1, world);
        COLLECTIVE(Scatterv, scatterv, constant, ones, (int[]){4, 4, 4}, MPI_INT, MPI_IN_PLACE, -1, null, 1, world);
    } else {
        COLLECTIVE(Gather, gather, in, 1, MPI_INT, NULL, -1, null, 1, world);
        COLLECTIVE(Gatherv, gatherv, in, counts[rank], MPI_INT, NULL, NULL, NULL, null, 1, world);
        COLLECTIVE(Scatter, scatter, NULL, -1, null, out, 1, MPI_INT, 1, world);
        COLLECTIVE(Scatterv, scatterv, NULL, NULL, NULL, null, out + 1, 1, spaced, 1, world);
        HOLDS(out, 10 + rank, 12, GAP);
    }
}

static void everybody(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    COLLECTIVE(Barrier, barrier, world);
    reset();
    COLLECTIVE(Allgather, allgather, in, 2, spaced, out, 2, MPI_INT, world);
    HOLDS(out, 0, 2, 100, 102, 200, 202, GAP);
    reset();
    COLLECTIVE(Allgatherv, allgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, displs, spaced, world);
    HOLDS(in, 200, 100 * rank + 1, 202, 100 * rank + 3, 100 * rank + 4, 100 * rank + 5, 6);
    reset();
    COLLECTIVE(Alltoall, alltoall, in, 1, MPI_INT, out, 1, spaced, world);
    HOLDS(out, rank, GAP, 100 + rank, GAP, 200 + rank);
    reset();
    COLLECTIVE(Alltoallv, alltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, (int[]){0, 1, 2}, MPI_INT, world);
    HOLDS(in, rank, 100 + rank, 200 + rank, 100 * rank + 3);

    /* Each rank gives two ints to the next, and nothing to the others. */
    int sendcounts[N] = {0}, recvcounts[N] = {0}, bytes[N] = {4, 4, 4}, next = (rank + 1) % N, before = (rank + 2) % N;
    MPI_Datatype sendtypes[N] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL}, recvtypes[N] = {MPI_2INT, MPI_2INT, MPI_2INT};
    sendcounts[next] = 2, sendtypes[next] = spaced, recvcounts[before] = 1;
    reset();
    COLLECTIVE(Alltoallw, alltoallw, in, sendcounts, bytes, sendtypes, out, recvcounts, bytes, recvtypes, world);
    HOLDS(out, GAP, 100 * before + 1, 100 * before + 3, GAP);
    COLLECTIVE(Alltoall, alltoall, NULL, 0, MPI_INT, NULL, 0, spaced, world);
}

/* On a line of ranks, the blocks that belong to no neighbour stay as they are. */
static void neighbors(MPI_Comm line) {
    int left = rank > 0, right = rank < N - 1, below = 100 * (rank - 1), above = 100 * (rank + 1);
    reset();
    COLLECTIVE(Neighbor_allgather, neighbor_allgather, in, 2, MPI_INT, out, 2, spaced, line);
    HOLDS(out, left ? below : GAP, GAP, left ? below + 1 : GAP, GAP, right ? above : GAP, GAP, right ? above + 1 : GAP);
    reset();
    COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, in, 1, MPI_INT, out, ones, (int[]){1, 0}, MPI_INT, line);
    HOLDS(out, right ? above : GAP, left ? below : GAP, GAP);
    reset();
    COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, in, 1, spaced, out, 1, MPI_INT, line);
    HOLDS(out, left ? below + 2 : GAP, right ? above : GAP, GAP);
    reset();
    COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, in, ones, (int[]){5, 5}, MPI_INT, out, ones, (int[]){0, 1}, spaced, line);
    HOLDS(out, left ? below + 5 : GAP, GAP, right ? above + 5 : GAP);
    reset();
    MPI_Datatype types[] = {MPI_INT, spaced};
    MPI_Aint from[] = {(MPI_Aint)&in[0], (MPI_Aint)&in[1]}, to[] = {(MPI_Aint)&out[0], (MPI_Aint)&out[1]};
    COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, MPI_BOTTOM, ones, from, types, MPI_BOTTOM, ones, to, types, line);
    HOLDS(out, left ? below + 1 : GAP, right ? above : GAP, GAP);
}

/* One group is ranks 0 and 1, and the other is rank 2. */
static void between_groups(MPI_Comm inter) {
    MPI_Datatype null = MPI_DATATYPE_NULL;
    reset();
    if (rank == 0) {
        COLLECTIVE(Scatter, scatter, NULL, -1, null, NULL, -1, null, MPI_PROC_NULL, inter);
        COLLECTIVE(Reduce, reduce, NULL, NULL, -1, null, MPI_OP_NULL, MPI_PROC_NULL, inter);
    } else if (rank == 1) {
        COLLECTIVE(Scatter, scatter, in, 2, spaced, NULL, -1, null, MPI_ROOT, inter);
        COLLECTIVE(Reduce, reduce, NULL, out, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
        HOLDS(out, 200, GAP);
    } else {
        COLLECTIVE(Scatter, scatter, NULL, -1, null, out, 2, MPI_INT, 1, inter);
        COLLECTIVE(Reduce, reduce, in, NULL, 1, MPI_INT, MPI_SUM, 1, inter);
        HOLDS(out, 100, 102, GAP);
    }
    reset();
    COLLECTIVE(Allgather, allgather, in, rank < 2 ? 1 : 3, MPI_INT, out, rank < 2 ? 3 : 1, MPI_INT, inter);
    COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, in, out + 3, rank < 2 ? 1 : 2, MPI_INT, MPI_SUM, inter);
    if (rank < 2)
        HOLDS(out, 200, 201, 202, 200 + rank, GAP);
    else
        HOLDS(out, 0, 100, GAP, 100, 102);
}

/* Ranks start persistent collectives in different orders, and each start sends the data as it is then. */
static void persistent(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int recvcounts[N] = {2, 2, 2}, places[N] = {0, 2, 4}, told;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    OK(MPI_Type_dup(spaced, &type));
    OK(MPI_Allgatherv_init(in, 2, type, out, recvcounts, places, MPI_INT, comm, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Bcast_init(&told, 1, MPI_INT, 0, comm, MPI_INFO_NULL, &requests[1]));
    recvcounts[1] = places[1] = -1;
    OK(MPI_Type_free(&type));
    OK(MPI_Comm_free(&comm));
    for (int round = 0; round < 3; round++) {
        reset();
        in[2] = round, told = rank + round;
        OK(MPI_Start(&requests[rank % 2]));
        OK(MPI_Start(&requests[1 - rank % 2]));
        OK(MPI_Waitall(2, requests, statuses));
        HOLDS(out, 0, round, 100, round, 200, round, GAP);
        CHECK(told == round);
    }
    OK(MPI_Request_free(&requests[0]));
    OK(MPI_Request_free(&requests[1]));
}

/* Only one rank makes these mistakes, and the communicator still works afterwards. */
static void bad_arguments(MPI_Comm line, MPI_Comm inter) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    MPI_Datatype uncommitted, types[N] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT};
    OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
    if (rank == 0) {
        GIVES(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
        GIVES(MPI_ERR_ARG, MPI_Ibarrier(world, NULL));
        GIVES(MPI_ERR_INFO, MPI_Barrier_init(world, (MPI_Info)MPI_INT, &request));
        GIVES(MPI_ERR_ROOT, MPI_Bcast(in, 1, MPI_INT, N, world));
        GIVES(MPI_ERR_ROOT, MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, world));
        GIVES(MPI_ERR_ROOT, MPI_Ibcast(in, 1, MPI_INT, 1, inter, &request));
        GIVES(MPI_ERR_COUNT, MPI_Bcast_init(in, -1, MPI_INT, 0, world, MPI_INFO_NULL, &request));
        GIVES(MPI_ERR_TYPE, MPI_Bcast(in, 1, uncommitted, 0, world));
        GIVES(MPI_ERR_BUFFER, MPI_Bcast(NULL, 1, MPI_INT, 0, world));
        GIVES(MPI_ERR_TRUNCATE, MPI_Gather(in, 2, MPI_INT, out, 1, MPI_INT, 0, world));
        GIVES(MPI_ERR_COUNT, MPI_Scatter(in, 1, MPI_INT, out, 2, MPI_INT, 0, world));
        GIVES(MPI_ERR_TYPE, MPI_Scatter(in, 1, MPI_DATATYPE_NULL, MPI_IN_PLACE, 1, MPI_INT, 0, world));
        GIVES(MPI_ERR_BUFFER, MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, 1, world));
        GIVES(MPI_ERR_BUFFER, MPI_Gather(in, 1, MPI_INT, in, 1, MPI_INT, 0, world));
        GIVES(MPI_ERR_ARG, MPI_Gatherv(in, 1, MPI_INT, out, NULL, displs, MPI_INT, 0, world));
        GIVES(MPI_ERR_BUFFER, MPI_Gatherv(in, 1, MPI_INT, NULL, ones, (int[]){5000, 5001, 5002}, MPI_INT, 0, world));
        GIVES(MPI_ERR_COUNT, MPI_Allgatherv(in, 1, MPI_INT, out, (int[]){1, -1, 1}, displs, MPI_INT, world));
        GIVES(MPI_ERR_COUNT, MPI_Allgather_c(in, 1, MPI_INT, out, (MPI_Count)1 << 62, MPI_BYTE, world));
        GIVES(MPI_ERR_NO_MEM, MPI_Bcast_c(in, (MPI_Count)1 << 50, spaced, 0, world));
        GIVES(MPI_ERR_BUFFER, MPI_Alltoall(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, world));
        GIVES(MPI_ERR_BUFFER, MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, inter));
        GIVES(MPI_ERR_BUFFER, MPI_Ialltoall(in, 2, MPI_INT, in + 1, 2, MPI_INT, world, &request));
        GIVES(MPI_ERR_TYPE, MPI_Alltoallw(in, ones, displs, types, out, ones, displs, types, world));
        GIVES(MPI_ERR_COMM, MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter));
        GIVES(MPI_ERR_TOPOLOGY, MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, world));
        GIVES(MPI_ERR_BUFFER, MPI_Neighbor_alltoall(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, line));
    }
    OK(MPI_Type_free(&uncommitted));
}

int main(void) {
    MPI_Comm line, group, inter;
    start();
    OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    OK(MPI_Type_commit(&spaced));
    OK(MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){0}, 0, &line));
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &group));
    OK(MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &inter));
    bad_arguments(line, inter);
    for (form = 0; form < FORMS; form++) {
        rooted();
        everybody();
        neighbors(line);
        between_groups(inter);
    }
    persistent();
    OK(MPI_Finalize());
}
