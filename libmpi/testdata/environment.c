// The calls about MPI itself, the calls that are absent, and a profiler's place in front of a call.
//
// run: -n 2; prints: MPI_File_open: Railyard's MPI library does not have this call
#include <pthread.h>

#include "check.h"

static int profiled;

int MPI_Get_processor_name(char *name, int *length) {
    profiled++;
    return PMPI_Get_processor_name(name, length);
}

static void *ask_if_main(void *flag) {
    OK(MPI_Is_thread_main(flag));
    return NULL;
}

static void absent(int code, const char *call) {
    int length;
    char text[MPI_MAX_ERROR_STRING];
    GIVES(MPI_ERR_UNSUPPORTED_OPERATION, code);
    OK(MPI_Error_string(code, text, &length));
    CHECK(strstr(text, call));
}

int main(void) {
    int flag, length, major, minor;
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    OK(MPI_Initialized(&flag));
    CHECK(!flag);
    OK(MPI_Get_library_version(name, &length));
    CHECK(strstr(name, "Railyard") && length == (int)strlen(name));
    absent(MPI_T_init_thread(MPI_THREAD_SINGLE, &flag), "MPI_T_init_thread");
    start();
    CHECK(size == 2);
    GIVES(MPI_ERR_OTHER, MPI_Init(NULL, NULL));

    OK(MPI_Get_processor_name(name, &length));
    CHECK(length > 0 && length == (int)strlen(name) && profiled == 1);
    OK(MPI_Query_thread(&flag));
    CHECK(flag == MPI_THREAD_MULTIPLE);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, ask_if_main, &flag) == 0 && pthread_join(thread, NULL) == 0 && !flag);
    ask_if_main(&flag);
    CHECK(flag);
    OK(MPI_Abi_get_version(&major, &minor));
#ifdef MPI_ABI
    CHECK(major == 1);
#else
    CHECK(major == -1);
#endif

    MPI_Info info;
    OK(MPI_Abi_get_fortran_info(&info));
    OK(MPI_Info_get_string(info, "mpi_integer_size", (int[]){2}, name, &flag));
    OK(MPI_Type_size(MPI_INTEGER, &length));
    CHECK(flag && atoi(name) == length);
    GIVES(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
    OK(MPI_Info_free(&info));
    OK(MPI_Abi_get_fortran_booleans(sizeof major, &major, &minor, &flag));
    CHECK(flag && major == 1 && minor == 0);

    /* The front's memory of an answer ends with the object. */
    MPI_Comm comm, freed;
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm));
    for (int i = 0; i < 2; i++) {
        OK(MPI_Comm_rank(MPI_Comm_fromint(MPI_Comm_toint(comm)), &flag));
        CHECK(flag == 1 - rank);
    }
    GIVES(MPI_ERR_ARG, MPI_Comm_rank(comm, NULL));
    freed = comm;
    OK(MPI_Comm_free(&comm));
    GIVES(MPI_ERR_COMM, MPI_Comm_rank(freed, &flag));
    GIVES(MPI_ERR_COMM, MPI_Comm_size((MPI_Comm)0, &flag));

    MPI_Datatype type, freed_type;
    for (int count = 1; count < 20; count++) {
        OK(MPI_Type_contiguous(count, MPI_INT, &type));
        OK(MPI_Type_size(type, &length));
        CHECK(length == count * (int)sizeof(int));
        OK(MPI_Type_set_name(type, " row  "));
        OK(MPI_Type_get_name(type, name, &length));
        CHECK(strcmp(name, " row") == 0 && length == 4);
        freed_type = type;
        OK(MPI_Type_free(&type));
        GIVES(MPI_ERR_TYPE, MPI_Type_size(freed_type, &length));
    }

    MPI_File file;
    MPI_Session session;
    absent(MPI_File_open(MPI_COMM_WORLD, "never", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), "MPI_File_open");
    absent(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), "MPI_Session_init");
    absent(MPI_Comm_spawn("never", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm, MPI_ERRCODES_IGNORE), "MPI_Comm_spawn");

    OK(MPI_Finalize());
    OK(MPI_Finalized(&flag));
    CHECK(flag);
    return 0;
}
