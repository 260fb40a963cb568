// run: -n 2
#include "check.h"

int main(void) {
    int flag, length;
    char name[MPI_MAX_PROCESSOR_NAME];
    OK(MPI_Initialized(&flag));
    CHECK(!flag);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
    CHECK(size == 2);
    OK(MPI_Get_processor_name(name, &length));
    CHECK(length > 0 && length == (int)strlen(name));
    OK(MPI_Finalize());
    OK(MPI_Finalized(&flag));
    CHECK(flag);
    return 0;
}
