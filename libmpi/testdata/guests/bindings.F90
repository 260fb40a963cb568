! What MPICH's Fortran binding needs of the library beyond the calls of C. It is compiled once for
! "use mpi" and once, with F08 defined, for "use mpi_f08". It runs on 3 ranks, with bindings.c.
#ifdef F08
#define MODULE mpi_f08
#define HANDLE(kind) type(kind)
#define VALUE(handle) handle%MPI_VAL
#define STATUS type(MPI_Status)
#define FIELD(status, name) status%name
#else
#define MODULE mpi
#define HANDLE(kind) integer
#define VALUE(handle) handle
#define STATUS integer, dimension(MPI_STATUS_SIZE)
#define FIELD(status, name) status(name)
#endif
#define CHECK(condition) call check(condition, __LINE__)

module callbacks
  use MODULE
  use, intrinsic :: iso_c_binding
  implicit none
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer(ak), parameter :: big = 2_ak**40
  integer(ak) :: deleted = 0
  integer :: handled_object = 0, handled_class = 0, freed = 0
  logical :: cancelled_early = .false.

  interface
    integer(c_intptr_t) function read_in_c(comm, key, wide) bind(C)
      import
      integer(c_int), value :: comm, key, wide
    end function
    integer(c_intptr_t) function set_in_c(comm, key) bind(C)
      import
      integer(c_int), value :: comm, key
    end function
    integer(c_int) function keyval_of_c() bind(C)
      import
    end function
    integer(c_intptr_t) function deleted_in_c() bind(C)
      import
    end function
    integer(c_int) function is_ignored_in_c(status) bind(C)
      import
      type(*), dimension(*) :: status
    end function
  end interface

contains

  subroutine check(ok, line)
    logical :: ok
    integer :: line
    if (ok) return
    print *, 'not so, at line', line
    error stop 1
  end subroutine

  subroutine copy_adding(comm, key, extra, old, new, keep, e)
    HANDLE(MPI_Comm) :: comm
    integer :: key, e
    integer(ak) :: extra, old, new
    logical :: keep
    CHECK(comm == MPI_COMM_WORLD)
    new = old + extra
    keep = .true.
    e = MPI_SUCCESS
  end subroutine

  subroutine delete_of_comm(comm, key, value, extra, e)
    HANDLE(MPI_Comm) :: comm
    integer :: key, e
    integer(ak) :: value, extra
    deleted = value
    e = merge(MPI_ERR_OTHER, MPI_SUCCESS, value == -1)
  end subroutine

  subroutine delete_of_type(datatype, key, value, extra, e)
    HANDLE(MPI_Datatype) :: datatype
    integer :: key, e
    integer(ak) :: value, extra
    deleted = value + extra
    e = MPI_SUCCESS
  end subroutine

  subroutine delete_of_window(win, key, value, extra, e)
    HANDLE(MPI_Win) :: win
    integer :: key, e
    integer(ak) :: value, extra
    deleted = value + extra
    e = MPI_SUCCESS
  end subroutine

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code, e
    handled_object = VALUE(comm)
    call MPI_Error_class(code, handled_class, e)
  end subroutine

  subroutine note_window_error(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code, e
    handled_object = VALUE(win)
    call MPI_Error_class(code, handled_class, e)
  end subroutine

  ! It writes the digits of the right operand after those of the left, so it does not commute.
#ifdef F08
  subroutine join_digits(left_at, right_at, n, datatype)
    type(c_ptr), value :: left_at, right_at
    integer :: n
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(left_at, left, [n])
    call c_f_pointer(right_at, right, [n])
#else
  subroutine join_digits(left, right, n, datatype)
    integer :: n, left(n), right(n), datatype
#endif
    CHECK(datatype == MPI_INTEGER)
    right = left * 10**(1 + int(log10(real(right)))) + right
  end subroutine

  subroutine query_request(extra, status, e)
    integer(ak) :: extra
    STATUS :: status
    integer :: e
    FIELD(status, MPI_TAG) = int(extra)
    call MPI_Status_set_elements(status, MPI_INTEGER, 7, e)
    call MPI_Status_set_cancelled(status, .false., e)
  end subroutine

  subroutine free_request(extra, e)
    integer(ak) :: extra
    integer :: e
    freed = freed + 1
    e = merge(MPI_ERR_OTHER, MPI_SUCCESS, extra < 0)
  end subroutine

  subroutine cancel_request(extra, complete, e)
    integer(ak) :: extra
    logical :: complete
    integer :: e
    cancelled_early = .not. complete
    e = MPI_SUCCESS
  end subroutine
end module

program bindings
  use callbacks
  implicit none
  integer :: e, rank, length
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call special_addresses
  call attributes
  call attributes_between_languages
  call attributes_of_types
  call windows
  call error_handlers
  call operations
  call generalized_requests
  call MPI_Get_library_version(version, length, e)
  if (rank == 0) print '(a)', 'passed on ' // version(:min(length, 80))
  call MPI_Finalize(e)

contains

  subroutine special_addresses
    integer, asynchronous :: got, sent
    integer :: sums(2), left, right, degrees(2)
    logical :: truths(2), weighted
    complex(8) :: z
    integer(ak) :: address(1)
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Comm) :: ring
    STATUS :: status
    left = mod(rank + 2, 3)
    right = mod(rank + 1, 3)

    sums = [rank, 1]
    call MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    CHECK(all(sums == 3))
    truths = [.true., rank /= 1]
    call MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, e)
    CHECK(truths(1) .and. .not. truths(2))
    z = (0, 2)
    call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD, e)
    CHECK(z == (0, -8))

    sent = rank
    call MPI_Sendrecv(sent, 1, MPI_INTEGER, right, 0, got, 1, MPI_INTEGER, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    CHECK(got == left)
    call MPI_Irecv(got, 1, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(1), e)
    call MPI_Isend(sent, 1, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    CHECK(got == right .and. requests(1) == MPI_REQUEST_NULL)
#ifndef F08
    CHECK(is_ignored_in_c(MPI_STATUS_IGNORE) == 1 .and. is_ignored_in_c(status) == 0)
#endif

    call MPI_Get_address(sent, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, right, 5, got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, status, e)
    CHECK(got == left .and. FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 5)
    call MPI_Type_free(absolute, e)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, degrees(1), degrees(2), weighted, e)
    CHECK(all(degrees == 1) .and. .not. weighted)
    call MPI_Comm_free(ring, e)
  end subroutine

  subroutine attributes
    integer(ak) :: value
    integer(ak), save :: extra = 5
    integer :: key, lost, class
    logical :: found
    HANDLE(MPI_Comm) :: copy

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    CHECK(found .and. value == read_in_c(VALUE(MPI_COMM_WORLD), 0, 0))
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, value, found, e)
    CHECK(found .and. value == MPI_PROC_NULL)

    call MPI_Comm_create_keyval(copy_adding, delete_of_comm, key, extra, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, lost, extra, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, big, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, lost, big, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_get_attr(copy, lost, value, found, e)
    CHECK(.not. found)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    CHECK(found .and. value == big + 5)
    CHECK(read_in_c(VALUE(copy), key, 1) == big + 5)
    call MPI_Comm_free(copy, e)
    CHECK(deleted == big + 5)

    ! The error of a function that deletes is the call's.
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, key, e)
    CHECK(deleted == big)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN, e)
    call MPI_Comm_set_attr(copy, key, -1_ak, e)
    call MPI_Comm_delete_attr(copy, key, e)
    CHECK(e /= MPI_SUCCESS)
    call MPI_Comm_get_attr(copy, 12345, value, found, key)
    call MPI_Error_class(key, class, e)
    CHECK(class == MPI_ERR_KEYVAL)
  end subroutine

  subroutine attributes_between_languages
    integer(ak) :: value, address
    integer :: key, small
    logical :: found
    key = keyval_of_c()
    address = set_in_c(VALUE(MPI_COMM_SELF), key)
    call MPI_Comm_get_attr(MPI_COMM_SELF, key, value, found, e)
    CHECK(found .and. value == address)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, big + 1, e)
    CHECK(deleted_in_c() == 77)
    call MPI_Comm_delete_attr(MPI_COMM_SELF, key, e)
    CHECK(deleted_in_c() == big + 1)
#ifndef F08
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, e)
    call MPI_Attr_put(MPI_COMM_SELF, key, -3, e)
    call MPI_Attr_get(MPI_COMM_SELF, key, small, found, e)
    call MPI_Comm_get_attr(MPI_COMM_SELF, key, value, found, e)
    CHECK(small == -3 .and. value == -3 .and. read_in_c(MPI_COMM_SELF, key, 0) == -3)
#endif
  end subroutine

  subroutine attributes_of_types
    integer(ak) :: value
    integer(ak), save :: extra = 6
    integer :: key
    logical :: found
    HANDLE(MPI_Datatype) :: pair, copy
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_of_type, key, extra, e)
    call MPI_Type_contiguous(2, MPI_REAL, pair, e)
    call MPI_Type_set_attr(pair, key, big, e)
    call MPI_Type_dup(pair, copy, e)
    call MPI_Type_get_attr(copy, key, value, found, e)
    CHECK(found .and. value == big)
    call MPI_Type_free(copy, e)
    CHECK(deleted == big + 6)
  end subroutine

  subroutine windows
    integer, save :: memory(4)
    integer(ak) :: value, address
    integer(ak), save :: extra = 7
    integer :: key
    logical :: found
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_Errhandler) :: handler
    call MPI_Win_create(memory, 16_ak, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call MPI_Get_address(memory(1), address, e)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, e)
    CHECK(found .and. value == address)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    CHECK(found .and. value == 16)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, e)
    CHECK(found .and. value == 4)
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, found, e)
    CHECK(found .and. value == MPI_WIN_FLAVOR_CREATE)

    call MPI_Win_create_errhandler(note_window_error, handler, e)
    call MPI_Win_set_errhandler(win, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Win_lock(MPI_LOCK_SHARED, 99, 0, win, e)
    CHECK(handled_object == VALUE(win) .and. handled_class == MPI_ERR_RANK)

    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_of_window, key, extra, e)
    call MPI_Win_set_attr(win, key, big, e)
    call MPI_Win_get_attr(win, key, value, found, e)
    CHECK(found .and. value == big)
    call MPI_Win_free(win, e)
    CHECK(deleted == big + 7)
  end subroutine

  subroutine error_handlers
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Errhandler) :: handler
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(comm, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, 0, -5, comm, e)
    CHECK(handled_object == VALUE(comm) .and. handled_class == MPI_ERR_TAG)
    call MPI_Comm_free(comm, e)
  end subroutine

  subroutine operations
    integer :: digits(2)
    HANDLE(MPI_Op) :: op
    call MPI_Op_create(join_digits, .false., op, e)
    digits = [rank + 1, rank + 4]
    call MPI_Allreduce(MPI_IN_PLACE, digits, 2, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    CHECK(all(digits == [123, 456]))
    call MPI_Op_free(op, e)
  end subroutine

  subroutine generalized_requests
    integer(ak), save :: tag = 42, failing = -1
    integer :: count
    HANDLE(MPI_Request) :: request
    STATUS :: status
    call MPI_Grequest_start(query_request, free_request, cancel_request, tag, request, e)
    call MPI_Cancel(request, e)
    CHECK(cancelled_early)
    call MPI_Grequest_complete(request, e)
    call MPI_Cancel(request, e)
    CHECK(.not. cancelled_early)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(FIELD(status, MPI_TAG) == 42 .and. count == 7 .and. freed == 1)

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call MPI_Grequest_start(query_request, free_request, cancel_request, failing, request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(e /= MPI_SUCCESS .and. freed == 2)
  end subroutine
end program
