// run: -n 4
/* Groups, communicators, intercommunicators and topologies. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define LIST(...) ((int[]){__VA_ARGS__})
#define LENGTH(...) ((int)(sizeof LIST(__VA_ARGS__) / sizeof(int)))
#define HOLDS(array, ...) CHECK(memcmp(array, LIST(__VA_ARGS__), sizeof LIST(__VA_ARGS__)) == 0)
/* These check that something has the given ranks of the world, and free it. */
#define GROUP_IS(group, ...) CHECK(has_members(group, LENGTH(__VA_ARGS__), LIST(__VA_ARGS__)))
#define COMM_IS(comm, ...) CHECK(joins(comm, LENGTH(__VA_ARGS__), LIST(__VA_ARGS__)))

static MPI_Group everyone;

static int has_members(MPI_Group group, int n, const int *members) {
    int count, got[4];
    OK(MPI_Group_size(group, &count));
    OK(MPI_Group_translate_ranks(group, count, LIST(0, 1, 2, 3), everyone, got));
    OK(MPI_Group_free(&group));
    return count == n && memcmp(got, members, n * sizeof(int)) == 0;
}

/* For an intercommunicator the members are those of the other group. */
static int joins(MPI_Comm comm, int n, const int *members) {
    int inter, got[4];
    MPI_Group group;
    OK(MPI_Comm_test_inter(comm, &inter));
    OK(inter ? MPI_Comm_remote_group(comm, &group) : MPI_Comm_group(comm, &group));
    OK(MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm));
    OK(MPI_Comm_free(&comm));
    return comm == MPI_COMM_NULL && has_members(group, n, members) && memcmp(got, members, n * sizeof(int)) == 0;
}

static MPI_Group pair(int first, int second) {
    MPI_Group group;
    OK(MPI_Group_incl(everyone, 2, LIST(first, second), &group));
    return group;
}

static int compared(MPI_Comm a, MPI_Comm b) {
    int result;
    OK(MPI_Comm_compare(a, b, &result));
    return result;
}

static void groups(void) {
    MPI_Group a = pair(3, 1), b, c;
    int n, ranks[3];
    OK(MPI_Group_range_excl(everyone, 1, (int[][3]){{3, 2, -1}}, &b));
    OK(MPI_Group_union(a, b, &c));
    GROUP_IS(c, 3, 1, 0);
    OK(MPI_Group_intersection(a, b, &c));
    GROUP_IS(c, 1);
    OK(MPI_Group_difference(a, everyone, &c));
    CHECK(c == MPI_GROUP_EMPTY);
    OK(MPI_Group_free(&c));
    OK(MPI_Group_rank(a, &n));
    CHECK(n == (rank == 3 ? 0 : rank == 1 ? 1 : MPI_UNDEFINED));
    OK(MPI_Group_translate_ranks(everyone, 3, LIST(1, MPI_PROC_NULL, 2), a, ranks));
    HOLDS(ranks, 1, MPI_PROC_NULL, MPI_UNDEFINED);

    GIVES(MPI_ERR_RANK, MPI_Group_incl(everyone, 2, LIST(1, 1), &c));
    GIVES(MPI_ERR_RANK, MPI_Group_excl(everyone, 1, LIST(4), &c));
    GIVES(MPI_ERR_RANK, MPI_Group_translate_ranks(a, 1, LIST(2), b, ranks));
    GIVES(MPI_ERR_ARG, MPI_Group_incl(everyone, -1, ranks, &c));
    GIVES(MPI_ERR_ARG, MPI_Group_incl(everyone, 1, NULL, &c));
    GIVES(MPI_ERR_ARG, MPI_Group_range_incl(everyone, 1, (int[][3]){{0, 1, 0}}, &c));
    GROUP_IS(a, 3, 1);
    GROUP_IS(b, 0, 1);
    GIVES(MPI_ERR_GROUP, MPI_Group_size(a, &n));
    GIVES(MPI_ERR_GROUP, MPI_Group_size(MPI_GROUP_NULL, &n));
}

static void constructors(void) {
    MPI_Comm c, d;
    MPI_Group mine = pair(2 + rank % 2, rank % 2);
    MPI_Request request;
    MPI_Info info;
    char name[MPI_MAX_OBJECT_NAME];
    int n;
    OK(MPI_Comm_idup(WORLD, &c, &request));
    OK(MPI_Comm_split(WORLD, 7, -rank, &d));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(compared(c, c) == MPI_IDENT && compared(c, WORLD) == MPI_CONGRUENT);
    CHECK(compared(c, d) == MPI_SIMILAR && compared(c, MPI_COMM_SELF) == MPI_UNEQUAL);
    OK(MPI_Comm_set_name(c, "copy  "));
    OK(MPI_Comm_get_name(c, name, &n));
    CHECK(n == 4 && strcmp(name, "copy") == 0);
    COMM_IS(c, 0, 1, 2, 3);
    COMM_IS(d, 3, 2, 1, 0);
    GIVES(MPI_ERR_COMM, MPI_Comm_free(&c));
    GIVES(MPI_ERR_COMM, MPI_Comm_free(&(MPI_Comm){WORLD}));

    OK(MPI_Comm_create(WORLD, mine, &c));
    COMM_IS(c, 2 + rank % 2, rank % 2);
    OK(MPI_Comm_create_group(WORLD, mine, 0, &c));
    COMM_IS(c, 2 + rank % 2, rank % 2);
    OK(MPI_Comm_create_from_group(mine, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c));
    GIVES(MPI_ERR_GROUP, MPI_Comm_create_group(c, everyone, 0, &d));
    COMM_IS(c, 2 + rank % 2, rank % 2);

    OK(MPI_Info_create(&info));
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &c));
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &d));
    CHECK(c == MPI_COMM_NULL && d == MPI_COMM_NULL);
    OK(MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory"));
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, -rank, info, &c));
    COMM_IS(c, 3, 2, 1, 0);
    OK(MPI_Info_free(&info));

    /* One rank's bad argument leaves no other waiting. */
    GIVES(rank == 0 ? MPI_ERR_ARG : MPI_SUCCESS, MPI_Comm_split(WORLD, rank == 0 ? -2 : 0, 0, &c));
    if (rank > 0)
        COMM_IS(c, 1, 2, 3);
    GIVES(MPI_ERR_GROUP, MPI_Comm_create(WORLD, rank == 0 ? MPI_GROUP_NULL : everyone, &c));
    CHECK(c == MPI_COMM_NULL);
    GIVES(MPI_ERR_ARG, MPI_Comm_split_type(WORLD, 12345, 0, MPI_INFO_NULL, &c));
    OK(MPI_Group_free(&mine));
}

static void intercommunicators(void) {
    int side = rank % 2, other = 1 - side, n;
    MPI_Group mine = pair(side, side + 2), theirs = pair(other, other + 2), first;
    MPI_Comm half, inter, c;
    OK(MPI_Comm_split(WORLD, side, 0, &half));
    GIVES(rank < 2 ? MPI_ERR_RANK : MPI_ERR_ARG, MPI_Intercomm_create(half, 0, WORLD, 4, 0, &inter));
    GIVES(MPI_ERR_COMM, MPI_Comm_remote_size(half, &n));
    OK(MPI_Intercomm_create(half, 0, rank < 2 ? WORLD : MPI_COMM_NULL, other, 5, &inter));
    GIVES(MPI_ERR_COMM, MPI_Cart_create(inter, 1, LIST(1), LIST(0), 0, &c));
    OK(MPI_Intercomm_merge(inter, other, &c));
    COMM_IS(c, 1, 3, 0, 2);
    OK(MPI_Group_incl(mine, 1, LIST(0), &first));
    OK(MPI_Comm_create(inter, first, &c));
    CHECK((c == MPI_COMM_NULL) == (rank >= 2));
    if (rank < 2)
        COMM_IS(c, other);
    OK(MPI_Intercomm_create_from_groups(mine, 1, theirs, 1, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c));
    CHECK(compared(c, inter) == MPI_CONGRUENT && compared(c, half) == MPI_UNEQUAL);
    COMM_IS(c, other, other + 2);
    n = ~(1 << rank);
    OK(MPIX_Comm_agree(inter, &n));
    CHECK(n == ~(5 << other));
    COMM_IS(inter, other, other + 2);
    OK(MPI_Comm_disconnect(&half));
}

static void grids(void) {
    MPI_Comm grid, copy, c;
    int dims[2] = {0, 0}, periods[2], coords[2], source, dest, n;
    OK(MPI_Dims_create(4, 2, dims));
    OK(MPI_Cart_create(WORLD, 2, dims, LIST(0, 7), 1, &grid));
    OK(MPI_Comm_dup(grid, &copy));
    OK(MPI_Comm_free(&grid));
    OK(MPI_Cart_get(copy, 2, dims, periods, coords));
    HOLDS(dims, 2, 2);
    HOLDS(periods, 0, 1);
    HOLDS(coords, rank / 2, rank % 2);
    OK(MPI_Cart_shift(copy, 0, 1, &source, &dest));
    CHECK(rank < 2 ? source == MPI_PROC_NULL && dest == rank + 2 : source == rank - 2 && dest == MPI_PROC_NULL);
    OK(MPI_Cart_rank(copy, LIST(1, -1), &n));
    CHECK(n == 3);
    OK(MPI_Cart_sub(copy, LIST(1, 0), &c));
    COMM_IS(c, rank % 2, rank % 2 + 2);

    GIVES(MPI_ERR_ARG, MPI_Cart_rank(copy, LIST(2, 0), &n));
    GIVES(MPI_ERR_ARG, MPI_Cart_coords(copy, 0, 1, coords));
    GIVES(MPI_ERR_RANK, MPI_Cart_coords(copy, 4, 2, coords));
    GIVES(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, &n));
    GIVES(MPI_ERR_TOPOLOGY, MPI_Graph_neighbors_count(copy, 0, &n));
    GIVES(MPI_ERR_DIMS, MPI_Dims_create(4, 2, LIST(3, 0)));
    GIVES(MPI_ERR_DIMS, MPI_Cart_create(WORLD, 2, LIST(65536, 65536), periods, 0, &c));
    OK(MPI_Comm_free(&copy));
}

static void graphs(void) {
    MPI_Comm c, copy;
    int next = (rank + 1) % 4, last = (rank + 3) % 4, in, out, weighted, kind;
    int got[4], sources[2], source_weights[2], dests[2], dest_weights[2];
    OK(MPI_Graph_create(WORLD, 3, LIST(2, 3, 4), LIST(2, 1, 0, 0), 0, &c));
    CHECK((c == MPI_COMM_NULL) == (rank == 3));
    if (rank < 3) {
        OK(MPI_Graph_get(c, 3, 0, got, NULL));
        HOLDS(got, 2, 3, 4);
        OK(MPI_Graph_neighbors(c, 0, 4, got));
        HOLDS(got, 2, 1);
        OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, c));
        CHECK(rank == 0 ? got[0] == 2 && got[1] == 1 : got[0] == 0);
        COMM_IS(c, 0, 1, 2);
    }
    GIVES(MPI_ERR_RANK, MPI_Graph_create(WORLD, 2, LIST(1, 2), LIST(1, 2), 0, &c));
    GIVES(MPI_ERR_ARG, MPI_Graph_create(WORLD, 2, LIST(1, 0), LIST(1), 0, &c));

    /* Each rank gives two edges between others. Their weights tell them apart at both ends. */
    OK(MPI_Dist_graph_create(WORLD, 1, &next, LIST(2), LIST(last, last), LIST(next, 10 + next), MPI_INFO_NULL, 0, &c));
    OK(MPI_Comm_dup(c, &copy));
    OK(MPI_Comm_free(&c));
    OK(MPI_Topo_test(copy, &kind));
    OK(MPI_Dist_graph_neighbors_count(copy, &in, &out, &weighted));
    CHECK(kind == MPI_DIST_GRAPH && in == 2 && out == 2 && weighted);
    OK(MPI_Dist_graph_neighbors(copy, 2, sources, source_weights, 2, dests, dest_weights));
    HOLDS(sources, rank ^ 2, rank ^ 2);
    HOLDS(dests, rank ^ 2, rank ^ 2);
    HOLDS(dest_weights, rank, 10 + rank);
    OK(MPI_Neighbor_alltoall(dest_weights, 1, MPI_INT, got, 1, MPI_INT, copy));
    HOLDS(got, source_weights[0], source_weights[1]);
    OK(MPI_Comm_free(&copy));

    /* No rank lists the other end of these edges. */
    OK(MPI_Dist_graph_create_adjacent(WORLD, 1, &last, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &c));
    OK(MPI_Dist_graph_neighbors_count(c, &in, &out, &weighted));
    CHECK(in == 1 && out == 0 && !weighted);
    GIVES(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, c));
    COMM_IS(c, 0, 1, 2, 3);
    GIVES(rank == 3 ? MPI_ERR_RANK : MPI_ERR_ARG,
          MPI_Dist_graph_create_adjacent(WORLD, 1, LIST(rank + 1), LIST(1), 0, NULL, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &c));
}

int main(void) {
    start();
    OK(MPI_Comm_group(WORLD, &everyone));
    groups();
    constructors();
    intercommunicators();
    grids();
    graphs();
    OK(MPI_Finalize());
    return 0;
}
