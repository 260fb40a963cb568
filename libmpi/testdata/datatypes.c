// Datatypes as a C program sees them. The Go tests of internal/datatype check the type maps themselves.
// run: -n 2
#include <complex.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

#include "check.h"

#define SELF MPI_COMM_SELF
#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})

static MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lb, extent;
    OK(MPI_Type_get_extent(type, &lb, &extent));
    return extent;
}

static void check_named(MPI_Datatype type, const char *want, size_t bytes, size_t align) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Datatype padded;
    OK(MPI_Type_get_name(type, name, &length));
    CHECK(strcmp(name, want) == 0 && length == (int)strlen(want));
    CHECK(extent_of(type) == (MPI_Aint)bytes);
    OK(MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, bytes), (MPI_Datatype[]){type, MPI_CHAR}, &padded));
    CHECK(extent_of(padded) == (MPI_Aint)(bytes + align));
    OK(MPI_Type_free(&padded));
}

#define NAMED(type, T) check_named(type, #type, sizeof(T), _Alignof(T))
#define PAIR(T) struct { T value; int index; }

static void named_types_are_laid_out_as_in_c(void) {
    NAMED(MPI_CHAR, char);
    NAMED(MPI_WCHAR, wchar_t);
    NAMED(MPI_C_BOOL, bool);
    NAMED(MPI_SHORT, short);
    NAMED(MPI_UNSIGNED_LONG, unsigned long);
    NAMED(MPI_AINT, MPI_Aint);
    NAMED(MPI_COUNT, MPI_Count);
    NAMED(MPI_LONG_DOUBLE, long double);
    NAMED(MPI_C_COMPLEX, float complex);
    NAMED(MPI_C_DOUBLE_COMPLEX, double complex);
    NAMED(MPI_C_LONG_DOUBLE_COMPLEX, long double complex);
    NAMED(MPI_SHORT_INT, PAIR(short));
    NAMED(MPI_2INT, PAIR(int));
    NAMED(MPI_DOUBLE_INT, PAIR(double));
    NAMED(MPI_LONG_DOUBLE_INT, PAIR(long double));
}

static void types_are_chosen_by_their_properties(void) {
    MPI_Datatype type, again;
    OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type));
    CHECK(type == MPI_REAL8);
    GIVES(MPI_ERR_ARG, MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type));

    OK(MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &type));
    OK(MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &again));
    CHECK(type == again && extent_of(type) == 16);
    GIVES(MPI_ERR_TYPE, MPI_Type_free(&type));
    OK(MPI_Type_create_f90_integer(5, &type));
    CHECK(extent_of(type) == 4);
    GIVES(MPI_ERR_ARG, MPI_Type_create_f90_real(40, 1, &type));
    GIVES(MPI_ERR_ARG, MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type));

    OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type));
    CHECK(type == MPI_DOUBLE_INT);
    OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &type));
    CHECK(type == MPI_DATATYPE_NULL);
}

/* has_contents checks the numbers of a type made from MPI_INT, each list ended by a semicolon, and frees it. */
static void has_contents(MPI_Datatype type, int combiner, const char *want) {
    MPI_Count ni, na, nc, nt, counts[16];
    MPI_Aint addresses[16];
    MPI_Datatype old;
    int integers[16], got;
    char text[200], *end = text;
    OK(MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nt, &got));
    OK(MPI_Type_get_contents_c(type, ni, na, nc, 1, integers, addresses, counts, &old));
    for (int i = 0; i < ni; i++) end += sprintf(end, "%d ", integers[i]);
    end += sprintf(end, ";");
    for (int i = 0; i < na; i++) end += sprintf(end, "%ld ", (long)addresses[i]);
    end += sprintf(end, ";");
    for (int i = 0; i < nc; i++) end += sprintf(end, "%ld ", (long)counts[i]);
    if (strcmp(text, want) != 0) fprintf(stderr, "the contents are \"%s\", not \"%s\"\n", text, want);
    CHECK(got == combiner && old == MPI_INT && strcmp(text, want) == 0);
    GIVES(nc ? MPI_ERR_TYPE : MPI_SUCCESS, MPI_Type_get_contents(type, 16, 16, 1, integers, addresses, &old));
    GIVES(MPI_ERR_ARG, MPI_Type_get_contents_c(type, ni, na, nc, 0, integers, addresses, counts, &old));
    OK(MPI_Type_free(&type));
}

#define MADE(combiner, want, call) (OK(call), has_contents(t, MPI_COMBINER_##combiner, want))

static void types_tell_how_they_were_made(void) {
    MPI_Datatype t, old = MPI_INT;
    const int cyclic = MPI_DISTRIBUTE_CYCLIC, order = MPI_ORDER_C;
    char want[100];
    MADE(DUP, ";;", MPI_Type_dup(old, &t));
    MADE(CONTIGUOUS, "3 ;;", MPI_Type_contiguous(3, old, &t));
    MADE(CONTIGUOUS, ";;5000000000 ", MPI_Type_contiguous_c(5000000000, old, &t));
    MADE(VECTOR, "2 3 -4 ;;", MPI_Type_vector(2, 3, -4, old, &t));
    MADE(HVECTOR, "2 3 ;40 ;", MPI_Type_create_hvector(2, 3, 40, old, &t));
    MADE(HVECTOR, ";;2 3 40 ", MPI_Type_create_hvector_c(2, 3, 40, old, &t));
    MADE(INDEXED, "2 1 3 0 9 ;;", MPI_Type_indexed(2, INTS(1, 3), INTS(0, 9), old, &t));
    MADE(HINDEXED, "2 1 3 ;0 8 ;", MPI_Type_create_hindexed(2, INTS(1, 3), AINTS(0, 8), old, &t));
    MADE(INDEXED_BLOCK, "2 3 0 9 ;;", MPI_Type_create_indexed_block(2, 3, INTS(0, 9), old, &t));
    MADE(HINDEXED_BLOCK, "2 3 ;0 16 ;", MPI_Type_create_hindexed_block(2, 3, AINTS(0, 16), old, &t));
    MADE(STRUCT, "1 3 ;8 ;", MPI_Type_create_struct(1, INTS(3), AINTS(8), &old, &t));
    MADE(STRUCT, ";;1 3 8 ", MPI_Type_create_struct_c(1, COUNTS(3), COUNTS(8), &old, &t));
    MADE(RESIZED, ";-4 12 ;", MPI_Type_create_resized(old, -4, 12, &t));
    sprintf(want, "1 9 3 2 %d ;;", order);
    MADE(SUBARRAY, want, MPI_Type_create_subarray(1, INTS(9), INTS(3), INTS(2), order, old, &t));
    sprintf(want, "1 %d ;;9 3 2 ", order);
    MADE(SUBARRAY, want, MPI_Type_create_subarray_c(1, COUNTS(9), COUNTS(3), COUNTS(2), order, old, &t));
    sprintf(want, "4 3 1 9 %d 2 4 %d ;;", cyclic, order);
    MADE(DARRAY, want, MPI_Type_create_darray(4, 3, 1, INTS(9), &cyclic, INTS(2), INTS(4), order, old, &t));
    sprintf(want, "4 3 1 %d 2 4 %d ;;9 ", cyclic, order);
    MADE(DARRAY, want, MPI_Type_create_darray_c(4, 3, 1, COUNTS(9), &cyclic, INTS(2), INTS(4), order, old, &t));

    /* A type outlives the handle of its part. */
    MPI_Datatype outer;
    OK(MPI_Type_contiguous(7, MPI_INT, &t));
    OK(MPI_Type_dup(t, &outer));
    OK(MPI_Type_free(&t));
    OK(MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &t));
    has_contents(t, MPI_COMBINER_CONTIGUOUS, "7 ;;");
    OK(MPI_Type_free(&outer));
}

static void a_short_message_fills_the_start_of_a_freed_type(void) {
    int got[6] = {0}, n;
    MPI_Datatype backwards, twin;
    MPI_Request request;
    MPI_Status status;
    OK(MPI_Type_vector(3, 1, -2, MPI_INT, &backwards));
    OK(MPI_Type_commit(&backwards));
    OK(MPI_Type_dup(backwards, &twin));
    OK(MPI_Irecv(&got[5], 1, twin, (rank + 1) % size, 0, MPI_COMM_WORLD, &request));
    OK(MPI_Type_free(&twin));
    OK(MPI_Send(INTS(1, 2), 2, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, &status));
    CHECK(memcmp(got, INTS(0, 0, 0, 2, 0, 1), sizeof got) == 0);
    OK(MPI_Get_count(&status, backwards, &n));
    CHECK(n == MPI_UNDEFINED);
    OK(MPI_Get_elements(&status, backwards, &n));
    CHECK(n == 2);

    MPI_Count large;
    OK(MPI_Status_set_elements_c(&status, backwards, 3LL << 32));
    OK(MPI_Get_count_c(&status, backwards, &large));
    CHECK(large == 1LL << 32);
    OK(MPI_Get_elements(&status, backwards, &n));
    CHECK(n == MPI_UNDEFINED);
    GIVES(MPI_ERR_COUNT, MPI_Status_set_elements(&status, backwards, -1));
    GIVES(MPI_ERR_ARG, MPI_Get_count(MPI_STATUS_IGNORE, backwards, &n));
    OK(MPI_Type_free(&backwards));
}

static void absolute_addresses_are_packed(void) {
    static long far = -2;
    long double near = 1.0L / 3;
    unsigned char packed[24];
    int position = 0;
    MPI_Aint addresses[2], at = 0, bytes;
    MPI_Datatype both;
    OK(MPI_Get_address(&far, &addresses[0]));
    OK(MPI_Get_address(&near, &addresses[1]));
    OK(MPI_Type_create_struct(2, INTS(1, 1), addresses, (MPI_Datatype[]){MPI_LONG, MPI_LONG_DOUBLE}, &both));
    OK(MPI_Type_commit(&both));

    GIVES(MPI_ERR_TRUNCATE, MPI_Pack(MPI_BOTTOM, 1, both, packed, 23, &position, SELF));
    OK(MPI_Pack(MPI_BOTTOM, 1, both, packed, 24, &position, SELF));
    CHECK(position == 24);
    far = near = position = 0;
    GIVES(MPI_ERR_TRUNCATE, MPI_Unpack(packed, 23, &position, MPI_BOTTOM, 1, both, SELF));
    OK(MPI_Unpack(packed, 24, &position, MPI_BOTTOM, 1, both, SELF));
    CHECK(far == -2 && near == 1.0L / 3);

    OK(MPI_Pack_external_size("external32", 1, both, &bytes));
    OK(MPI_Pack_external("external32", MPI_BOTTOM, 1, both, packed, bytes, &at));
    CHECK(bytes == 20 && at == 20 && memcmp(packed, "\xff\xff\xff\xfe\x3f\xfd\x55\x55", 8) == 0);
    far = near = at = 0;
    OK(MPI_Unpack_external("external32", packed, bytes, &at, MPI_BOTTOM, 1, both));
    CHECK(far == -2 && near == 1.0L / 3);
    far = LONG_MAX, at = 0;
    GIVES(MPI_ERR_CONVERSION, MPI_Pack_external("external32", MPI_BOTTOM, 1, both, packed, bytes, &at));
    GIVES(MPI_ERR_UNSUPPORTED_DATAREP, MPI_Pack_external_size("native", 1, both, &bytes));
    CHECK(at == 0);
    OK(MPI_Type_free(&both));
}

static void bad_input_is_refused(void) {
    int x = 0, position = 0, packed[4], n;
    MPI_Datatype t = MPI_INT, stale;
    GIVES(MPI_ERR_TYPE, MPI_Type_free(&t));
    GIVES(MPI_ERR_TYPE, MPI_Type_size(MPI_DATATYPE_NULL, &n));
    GIVES(MPI_ERR_TYPE, MPI_Type_size((MPI_Datatype)SELF, &n));
    GIVES(MPI_ERR_TYPE, MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL));
    GIVES(MPI_ERR_TYPE, MPI_Type_create_struct(1, INTS(1), AINTS(0), (MPI_Datatype[]){MPI_DATATYPE_NULL}, &t));
    GIVES(MPI_ERR_COUNT, MPI_Type_indexed(-1, &x, &x, MPI_INT, &t));
    GIVES(MPI_ERR_ARG, MPI_Type_indexed(1, NULL, &x, MPI_INT, &t));
    GIVES(MPI_ERR_ARG, MPI_Type_contiguous(1, MPI_INT, NULL));
    GIVES(MPI_ERR_VALUE_TOO_LARGE, MPI_Type_contiguous_c(LLONG_MAX, MPI_INT, &t));
    GIVES(MPI_ERR_COUNT, MPI_Pack(&x, -1, MPI_INT, packed, 16, &position, SELF));
    GIVES(MPI_ERR_BUFFER, MPI_Pack(NULL, 1, MPI_INT, packed, 16, &position, SELF));
    GIVES(MPI_ERR_BUFFER, MPI_Pack(MPI_IN_PLACE, 1, MPI_INT, packed, 16, &position, SELF));
    GIVES(MPI_ERR_BUFFER, MPI_Pack(&x, 1, MPI_INT, NULL, 16, &position, SELF));
    GIVES(MPI_ERR_ARG, MPI_Pack(&x, 1, MPI_INT, packed, 16, INTS(-1), SELF));
    OK(MPI_Pack(NULL, 0, MPI_INT, NULL, 0, &position, SELF));

    /* This is one int, repeated until no memory could hold a copy. */
    OK(MPI_Type_vector_c(1LL << 55, 1, 0, MPI_INT, &t));
    GIVES(MPI_ERR_TYPE, MPI_Send(&x, 1, t, 0, 0, SELF));
    OK(MPI_Type_commit(&t));
    GIVES(MPI_ERR_NO_MEM, MPI_Send(&x, 1, t, 0, 0, SELF));
    GIVES(MPI_ERR_COUNT, MPI_Send(&x, 64, t, 0, 0, SELF));
    OK(MPI_Type_size(t, &n));
    CHECK(n == MPI_UNDEFINED);
    stale = t;
    OK(MPI_Type_free(&t));
    CHECK(t == MPI_DATATYPE_NULL);
    GIVES(MPI_ERR_TYPE, MPI_Type_free(&stale));
}

int main(void) {
    start();
    named_types_are_laid_out_as_in_c();
    types_are_chosen_by_their_properties();
    types_tell_how_they_were_made();
    a_short_message_fills_the_start_of_a_freed_type();
    absolute_addresses_are_packed();
    bad_input_is_refused();
    OK(MPI_Finalize());
}
