// run: -n 1
// run: -n 1; args: fatal; exit: 1; prints: out of coal
/* Info, error codes, error handlers and attributes. */
#include <stdint.h>

#include "check.h"

static char text[MPI_MAX_INFO_VAL + 2];

/* The program calls these two before MPI_Init and after MPI_Finalize. */
static void info(void) {
    MPI_Info a, b;
    int n = 3, flag;
    OK(MPI_Info_create(&a));
    OK(MPI_Info_set(a, "first", "old"));
    OK(MPI_Info_set(a, "second", "2"));
    OK(MPI_Info_set(a, "first", "value"));
    OK(MPI_Info_dup(a, &b));
    OK(MPI_Info_delete(a, "first"));
    OK(MPI_Info_get_nthkey(b, 0, text));
    CHECK(strcmp(text, "first") == 0);
    OK(MPI_Info_get_string(b, "first", &n, text, &flag));
    CHECK(flag && n == 6 && strcmp(text, "va") == 0);
    OK(MPI_Info_get_string(a, "first", &n, text, &flag));
    CHECK(!flag && n == 6);
    GIVES(MPI_ERR_INFO_NOKEY, MPI_Info_delete(a, "first"));
    GIVES(MPI_ERR_ARG, MPI_Info_get_nthkey(a, 1, text));
    memset(text, 'x', sizeof text - 1);
    GIVES(MPI_ERR_INFO_KEY, MPI_Info_set(a, text, "value"));
    GIVES(MPI_ERR_INFO_VALUE, MPI_Info_set(a, "key", text));
    OK(MPI_Info_free(&a));
    GIVES(MPI_ERR_INFO, MPI_Info_free(&a));
    GIVES(MPI_ERR_INFO, MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}));
    OK(MPI_Info_free(&b));

    OK(MPI_Info_create_env(3, (char *[]){"solve", "-x", "1"}, &a));
    OK(MPI_Info_get_string(a, "argv", &n, text, &flag));
    CHECK(flag && strcmp(text, "-x 1") == 0);
    OK(MPI_Info_free(&a));
}

static void codes(void) {
    int class, code, n, first = MPI_Info_set(MPI_INFO_NULL, "key", "value");
    OK(MPI_Error_string(first, text, &n));
    CHECK(strstr(text, "MPI_Info_set") && strstr(text, "MPI_INFO_NULL") && n == (int)strlen(text));
    for (int i = 0; i < 200; i++) /* a code keeps its class when its text has been forgotten */
        GIVES(MPI_ERR_ARG, MPI_Error_class(-1, &n));
    GIVES(MPI_ERR_INFO, first);
    GIVES(MPIX_ERR_REVOKED, MPIX_ERR_REVOKED);

    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    OK(MPI_Add_error_string(code, "mine"));
    OK(MPI_Error_string(code, text, &n));
    CHECK(class > MPI_ERR_LASTCODE && strcmp(text, "mine") == 0);
    GIVES(class, code);
    GIVES(MPI_ERR_ARG, MPI_Add_error_code(code, &n));
    GIVES(MPI_ERR_ARG, MPI_Add_error_string(MPI_ERR_RANK, "mine"));
    GIVES(MPI_ERR_ARG, MPI_Remove_error_class(class));
    GIVES(MPI_ERR_ARG, MPI_Remove_error_code(code));
    OK(MPI_Remove_error_string(code));
    OK(MPI_Remove_error_code(code));
    OK(MPI_Remove_error_class(class));
    GIVES(MPI_ERR_ARG, MPI_Error_class(code, &n));
}

static int heard, destroyed;

/* hear needs a communicator that still works, and a state that has not been destroyed. */
static void hear(MPI_Comm comm, int code, void *state) {
    int n;
    OK(MPI_Comm_get_name(comm, text, &n));
    CHECK(state == &destroyed && !destroyed);
    OK(MPI_Error_class(code, &heard));
}

static void destroy(void *state) { ++*(int *)state; }

static void hear_window(MPI_Win *win, int *code, ...) { heard = *code; }

static void handlers(void) {
    MPI_Comm parent, child;
    MPI_Errhandler made, got;
    MPI_Request request, send, last;
    MPI_Win win;
    int two[2], message[2] = {1, 2};
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
    OK(MPIX_Comm_create_errhandler_x(hear, destroy, &destroyed, &made));
    OK(MPI_Comm_set_errhandler(parent, made));
    OK(MPI_Comm_split(parent, 0, 0, &child));
    OK(MPI_Comm_free(&parent));
    OK(MPI_Comm_get_errhandler(child, &got));
    CHECK(got == made);
    OK(MPI_Errhandler_free(&got));
    OK(MPI_Errhandler_free(&(MPI_Errhandler){made}));
    GIVES(MPI_ERR_ERRHANDLER, MPI_Errhandler_free(&made));
    OK(MPI_Comm_call_errhandler(child, MPI_ERR_TAG));
    CHECK(heard == MPI_ERR_TAG);

    /* Requests start and fail after their communicator has been freed, and the last takes it along. */
    OK(MPI_Comm_set_name(child, "freed"));
    OK(MPI_Recv_init(two, 1, MPI_INT, 0, 0, child, &request));
    OK(MPI_Send_init(message, 2, MPI_INT, 0, 0, child, &send));
    OK(MPI_Irecv(two + 1, 1, MPI_INT, 0, 0, child, &last));
    OK(MPI_Comm_free(&child));
    OK(MPI_Start(&request));
    for (int i = 0; i < 2; i++) {
        OK(MPI_Start(&send));
        OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    }
    GIVES(MPI_ERR_TRUNCATE, MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&request));
    OK(MPI_Request_free(&send));
    heard = text[0] = 0;
    GIVES(MPI_ERR_TRUNCATE, MPI_Wait(&last, MPI_STATUS_IGNORE));
    CHECK(heard == MPI_ERR_TRUNCATE && strcmp(text, "freed") == 0);

    OK(MPI_Win_create(two, sizeof two, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_get_errhandler(win, &got));
    CHECK(got == MPI_ERRORS_ARE_FATAL);
    OK(MPI_Win_create_errhandler(hear_window, &made));
    GIVES(MPI_ERR_ERRHANDLER, MPI_Comm_set_errhandler(MPI_COMM_WORLD, made));
    OK(MPI_Win_set_errhandler(win, made));
    OK(MPI_Win_call_errhandler(win, MPI_ERR_DISP));
    CHECK(heard == MPI_ERR_DISP);
    OK(MPI_Win_free(&win));
    OK(MPI_Errhandler_free(&(MPI_Errhandler){made}));
    GIVES(MPI_ERR_ERRHANDLER, MPI_Errhandler_free(&made));
    GIVES(MPI_ERR_ARG, MPI_Comm_create_errhandler(NULL, &made));
}

/* The values here are digits. gone has those that have been deleted, in order. */
static intptr_t gone;
static int refusal;

static int note(void *value) {
    if (refusal == MPI_SUCCESS)
        gone = 10 * gone + (intptr_t)value;
    return refusal;
}

static int delete_from_comm(MPI_Comm comm, int key, void *value, void *state) {
    OK(MPI_Barrier(comm));
    return note(value);
}

static int delete_from_type(MPI_Datatype type, int key, void *value, void *state) { return note(value); }
static int delete_from_window(MPI_Win win, int key, void *value, void *state) { return note(value); }

static int increment(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    *(intptr_t *)out = (intptr_t)in + 1;
    *flag = 1;
    return *(int *)state;
}

static void attributes(void) {
    MPI_Comm comm, copy;
    int same, next, none, copy_code = MPI_SUCCESS, flag, class, *bound, *last;
    void *value;
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_from_comm, &same, NULL));
    OK(MPI_Comm_create_keyval(increment, delete_from_comm, &next, &copy_code));
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_from_comm, &none, NULL));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    OK(MPI_Comm_set_attr(comm, same, (void *)1));
    OK(MPI_Comm_set_attr(comm, next, (void *)2));
    OK(MPI_Comm_set_attr(comm, none, (void *)4));
    OK(MPI_Comm_dup(comm, &copy));
    OK(MPI_Comm_free(&copy));
    CHECK(gone == 31);
    copy_code = MPI_ERR_IO;
    CHECK(MPI_Comm_dup(comm, &copy) == MPI_ERR_IO && copy == MPI_COMM_NULL && gone == 311);
    refusal = MPI_ERR_QUOTA;
    CHECK(MPI_Comm_free(&comm) == MPI_ERR_QUOTA);
    gone = refusal = MPI_SUCCESS;
    OK(MPI_Comm_free(&comm));
    CHECK(gone == 421);

    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &flag));
    OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag));
    OK(MPI_Add_error_class(&class));
    CHECK(flag && *bound == 2147483647 && *last == class);
    GIVES(MPI_ERR_KEYVAL, MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL));
    GIVES(MPI_ERR_KEYVAL, MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, &value, &flag));
    GIVES(MPI_ERR_KEYVAL, MPI_Type_set_attr(MPI_INT, same, NULL));
    GIVES(MPI_ERR_ARG, MPI_Comm_get_attr(MPI_COMM_WORLD, same, NULL, &flag));

    /* These are for MPI_Finalize to delete. */
    OK(MPI_Comm_set_attr(MPI_COMM_SELF, next, (void *)1));
    OK(MPI_Comm_set_attr(MPI_COMM_SELF, same, (void *)2));
    OK(MPI_Comm_set_attr(MPI_COMM_WORLD, same, (void *)3));
    OK(MPI_Comm_free_keyval(&same));
    CHECK(same == MPI_KEYVAL_INVALID);
}

static void attributes_of_types_and_windows(void) {
    MPI_Datatype type;
    MPI_Win win;
    MPI_Aint *length;
    int key, flag, *unit;
    void *value;
    gone = 0;
    OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_from_type, &key, NULL));
    OK(MPI_Type_set_attr(MPI_INT, key, (void *)5));
    OK(MPI_Type_dup(MPI_INT, &type));
    OK(MPI_Type_set_attr(type, key, (void *)6));
    OK(MPI_Type_free(&type));
    OK(MPI_Type_get_attr(MPI_INT, key, &value, &flag));
    CHECK(flag && value == (void *)5 && gone == 56);

    OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_from_window, &key, NULL));
    OK(MPI_Win_create(text, 100, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_get_attr(win, MPI_WIN_BASE, &value, &flag));
    OK(MPI_Win_get_attr(win, MPI_WIN_SIZE, &length, &flag));
    OK(MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, &unit, &flag));
    CHECK(value == text && *length == 100 && *unit == 4);
    OK(MPI_Win_set_attr(win, key, (void *)7));
    OK(MPI_Win_free(&win));
    CHECK(gone == 567);
}

static void raise_fatal_error(void) {
    int code;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Add_error_code(MPI_ERR_OTHER, &code));
    OK(MPI_Add_error_string(code, "out of coal"));
    OK(MPI_Comm_call_errhandler(MPI_COMM_WORLD, code));
}

int main(int argc, char **argv) {
    if (argc > 1) {
        raise_fatal_error();
        return 0;
    }
    info();
    codes();
    start();
    handlers();
    attributes();
    attributes_of_types_and_windows();
    gone = 0;
    OK(MPI_Finalize());
    CHECK(gone == 213 && destroyed == 1);
    info();
    codes();
    return 0;
}
