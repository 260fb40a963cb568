/* Makes a collective in any of its three forms. */

static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;

/* COLLECTIVE takes a collective's name as it is spelled in MPI_Bcast and in MPI_Ibcast, and its arguments. */
#define COLLECTIVE(Name, name, ...)                                      \
    do {                                                                 \
        MPI_Request request;                                             \
        if (form == BLOCKING) {                                          \
            OK(MPI_##Name(__VA_ARGS__));                                 \
        } else if (form == NONBLOCKING) {                                \
            OK(MPI_I##name(__VA_ARGS__, &request));                      \
            OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                   \
        } else {                                                         \
            OK(MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request)); \
            OK(MPI_Start(&request));                                     \
            OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                   \
            OK(MPI_Request_free(&request));                              \
        }                                                                \
    } while (0)
