// What MPICH's C++ binding needs of the library beyond the calls of C. It runs on 3 ranks.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(condition) ((condition) || (std::printf("not so, at line %d\n", __LINE__), std::exit(1), false))

static int comm_class, window_class, deleted;

static void join_digits(const void *left, void *right, int n, const MPI::Datatype &type) {
    CHECK(n == 1 && type == MPI::INT);
    int &digits = *static_cast<int *>(right);
    digits += *static_cast<const int *>(left) * (digits < 10 ? 10 : 100);
}

static void note_error(MPI::Comm &comm, int *code, ...) {
    CHECK(comm.Get_size() == 3);
    comm_class = MPI::Get_error_class(*code);
}

static void note_window_error(MPI::Win &win, int *code, ...) {
    CHECK(win.Get_group().Get_size() == 3);
    window_class = MPI::Get_error_class(*code);
}

static int copy_next(const MPI::Comm &comm, int key, void *extra, void *in, void *out, bool &keep) {
    CHECK(comm == MPI::COMM_WORLD);
    *static_cast<int **>(out) = static_cast<int *>(in) + 1;
    keep = true;
    return MPI::SUCCESS;
}

static int note_deletion(MPI::Comm &comm, int key, void *value, void *extra) {
    deleted = *static_cast<int *>(value);
    return MPI::SUCCESS;
}

int main() {
    MPI::Init();
    int rank = MPI::COMM_WORLD.Get_rank(), digits = rank + 1;
    MPI::Op op;
    op.Init(join_digits, false);
    MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &digits, 1, MPI::INT, op);
    CHECK(digits == 123);

    static int values[] = {5, 6};
    MPI::COMM_WORLD.Set_attr(MPI::Comm::Create_keyval(copy_next, note_deletion, nullptr), values);
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    comm.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
    MPI_Send(&rank, 1, MPI_INT, 0, -5, comm);
    CHECK(comm_class == MPI::ERR_TAG);
    comm.Free();
    CHECK(deleted == 6);

    MPI::Win win = MPI::Win::Create(values, sizeof values, 1, MPI::INFO_NULL, MPI::COMM_WORLD);
    win.Set_errhandler(MPI::Win::Create_errhandler(note_window_error));
    MPI_Win_lock(MPI_LOCK_SHARED, 99, 0, win);
    CHECK(window_class == MPI::ERR_RANK);
    win.Free();

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    if (rank == 0)
        std::printf("passed on %s\n", version);
    MPI::Finalize();
}
