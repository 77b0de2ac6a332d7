// run: -n 2 -- every_pair_of_kinds
// run: BULKHEAD_GPU_IPC=off -n 2 -- every_pair_of_kinds
// run: -n 1 -- every_pair_of_kinds
// run: -n 2 -- driver_loaded_late
// run: -n 2 -- receiver_without_driver
// run: -n 2 -- default_stream_goes_first
// run: -n 2 -- while_the_program_computes
// run: -n 2 -- addresses_used_again
// run: -n 2 -- device_reset
// run: -n 2 -- host_and_device_in_one_type
// run: -n 1 -- strides_take_few_calls
// run: -n 1 -- surplus_chunks_are_freed
// run: -n 2 -- windows_need_memory_that_the_cpu_reaches
#include "patterns.h"

/* Rank 0 sends to the last rank, which may be itself. */
static void pass(struct buffer from, struct buffer to, int bytes, int is_early) {
  MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  if (rank == size - 1 && !is_early)
    OK(MPI_Irecv(to.bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[0]));
  OK(MPI_Barrier(comm));
  if (rank == 0) OK(MPI_Isend(from.bytes, bytes, MPI_BYTE, size - 1, 0, comm, &requests[1]));
  if (rank == size - 1 && is_early) {
    OK(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE));
    OK(MPI_Irecv(to.bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[0]));
  }
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
}

static void pass_and_check(enum memory_kind from_kind, enum memory_kind to_kind, int bytes) {
  const int key = (int)test_random(), is_early = (int)(test_random() % 2);
  const int from_device = (int)(test_random() % 2), to_device = (int)(test_random() % 2);
  const int offset = (int)(test_random() % 100);
  struct buffer from = buffer_make(rank == 0 ? from_kind : PAGEABLE, from_device, offset + bytes);
  struct buffer to = buffer_make(rank == size - 1 ? to_kind : PAGEABLE, to_device, offset + bytes);
  from.bytes += offset;
  to.bytes += offset;
  fill(from, bytes, key);
  pass(from, to, bytes, is_early);
  if (rank == size - 1) CHECK(holds(to, bytes, key));
  from.bytes -= offset;
  to.bytes -= offset;
  buffer_free(from);
  buffer_free(to);
}

static void every_pair_of_kinds(void) {
  const int sizes[] = {1, 4001, 32768, 32769, 200003, (5 << 20) + 7};
  for (int from = 0; from < MEMORY_KINDS; ++from) {
    for (int to = 0; to < MEMORY_KINDS; ++to) {
      for (int i = 0; i < COUNT_OF(sizes); ++i) pass_and_check(from, to, sizes[i]);
    }
  }
}

static int is_loaded(const char* name) {
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library != NULL;
}

static void driver_loaded_late(void) {
  const char* other = "libBrokenLocale.so.1";
  CHECK_EQ(MPIX_Query_cuda_support(), 1);
  pass_and_check(PAGEABLE, PAGEABLE, 100);
  void* library = dlopen(other, RTLD_NOW);
  CHECK(library);
  pass_and_check(PAGEABLE, PAGEABLE, 100);
  dlclose(library);
  CHECK(!is_loaded(other));
  pass_and_check(PAGEABLE, PAGEABLE, 100);
  CHECK(!is_loaded("libcuda.so.1"));
  CHECK(driver_function("cuInit"));
  pass_and_check(PAGEABLE, PAGEABLE, 100);
  pass_and_check(DEVICE, DEVICE, 100);
}

static void receiver_without_driver(void) {
  pass_and_check(DEVICE, PAGEABLE, LARGE);
  if (rank == 1) CHECK(!is_loaded("libcuda.so.1"));
}

static void default_stream_goes_first(void) {
  const int sizes[] = {8, LARGE};
  for (int i = 0; i < COUNT_OF(sizes); ++i) {
    const struct buffer own = filled(DEVICE, 0, sizes[i], 1);
    const struct buffer next = filled(PINNED, 0, sizes[i], 2);
    if (rank == 0) start_long_kernel();
    if (rank == 0) buffer_put(own, next.bytes, sizes[i]);
    pass(own, own, sizes[i], 0);
    CHECK(holds(own, sizes[i], 2));
    buffer_free(own);
    buffer_free(next);
  }
}

/* Each rank in turn makes no call until it sees the other's answer, which must mean that the
 * service thread has moved the message. */
static void while_the_program_computes(void) {
  const int sizes[] = {8, LARGE};
  for (int round = 0; round < 4; ++round) {
    const int bytes = sizes[round / 2], computes = round % 2 == rank;
    const struct buffer own = filled(DEVICE, 0, bytes, rank);
    volatile int answer = 0;
    const int yes = 1;
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (computes) start_long_kernel();
    if (computes) OK(MPI_Irecv((int*)&answer, 1, MPI_INT, 1 - rank, 1, comm, &requests[0]));
    OK(rank == 0 ? MPI_Issend(own.bytes, bytes, MPI_BYTE, 1, 0, comm, &requests[1])
                 : MPI_Irecv(own.bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[1]));
    while (computes && !answer) sched_yield();
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    if (!computes) OK(MPI_Send(&yes, 1, MPI_INT, 1 - rank, 1, comm));
    CHECK(holds(own, bytes, 0));
    buffer_free(own);
  }
}

/* The receiver must not read an earlier allocation that it still has mapped. */
static void addresses_used_again(void) {
  const struct buffer to = buffer_make(DEVICE, 0, LARGE);
  for (int key = 0; key < 20; ++key) {
    const struct buffer from = filled(DEVICE, 0, LARGE, key);
    pass(from, to, LARGE, key % 2);
    if (rank == 1) CHECK(holds(to, LARGE, key));
    buffer_free(from);
  }
  buffer_free(to);
}

/* Programs often end with cudaDeviceReset, which destroys the library's streams too. */
static void device_reset(void) {
  for (int key = 0; key < 2; ++key) {
    const struct buffer own = filled(DEVICE, 0, LARGE, key + rank);
    const struct buffer host = buffer_make(PAGEABLE, 0, LARGE);
    int position = 0;
    pass(own, own, LARGE, 0);
    OK(MPI_Pack(own.bytes, LARGE, MPI_BYTE, host.bytes, LARGE, &position, comm));
    CHECK(holds(host, LARGE, key));
    buffer_free(host);
    OK(MPI_Barrier(comm));
    OK(DRIVER("cuDevicePrimaryCtxReset_v2", int)(0));
  }
}

static void host_and_device_in_one_type(void) {
  enum { PARTS = 3, BYTES = 40000 };
  const int lengths[] = {BYTES, BYTES, BYTES};
  struct buffer parts[PARTS];
  MPI_Aint places[PARTS];
  MPI_Datatype type;
  for (int i = 0; i < PARTS; ++i) {
    parts[i] = filled(i == 1 ? DEVICE : PAGEABLE, 0, BYTES, i + 10 * rank);
    OK(MPI_Get_address(parts[i].bytes, &places[i]));
  }
  OK(MPI_Type_create_hindexed(PARTS, lengths, places, MPI_BYTE, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Bcast(MPI_BOTTOM, 1, type, 0, comm));
  for (int i = 0; i < PARTS; ++i) {
    CHECK(holds(parts[i], BYTES, i));
    buffer_free(parts[i]);
  }
  OK(MPI_Type_free(&type));
}

static long calls_to_pack(MPI_Datatype type, int count) {
  static char packed[100000];
  const struct buffer own = buffer_make(DEVICE, 0, LARGE);
  const long before = driver_calls("cuMemcpyAsync") + driver_calls("cuMemcpy2DAsync_v2");
  int position = 0;
  OK(MPI_Type_commit(&type));
  OK(MPI_Pack(own.bytes, count, type, packed, sizeof packed, &position, comm));
  OK(MPI_Type_free(&type));
  buffer_free(own);
  return driver_calls("cuMemcpyAsync") + driver_calls("cuMemcpy2DAsync_v2") - before;
}

static void strides_take_few_calls(void) {
  const int lengths[] = {1, 1, 1};
  const MPI_Aint places[] = {0, 16, 56};
  const MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT, MPI_DOUBLE};
  MPI_Datatype type;
  need_stand_in();
  OK(MPI_Type_vector(5000, 2, 9, MPI_DOUBLE, &type));
  CHECK_EQ(calls_to_pack(type, 1), 1);
  OK(MPI_Type_create_struct(3, lengths, places, fields, &type));
  CHECK_EQ(calls_to_pack(type, 4000), 3);
}

static void surplus_chunks_are_freed(void) {
  enum { BYTES = 32 << 20 };
  need_stand_in();
  size_t (*const held)(int) = (size_t(*)(int))driver_function("stand_in_bytes");
  const struct buffer from = filled(PAGEABLE, 0, BYTES, 1), to = buffer_make(DEVICE, 0, BYTES);
  for (int i = 0; i < 5; ++i) start_long_kernel();
  pass(from, to, BYTES, 0);
  CHECK(held(1) > BYTES / 2);
  while (held(1) > BYTES / 3) sched_yield();
  buffer_free(from);
  buffer_free(to);
}

static void windows_need_memory_that_the_cpu_reaches(void) {
  const struct buffer device = filled(DEVICE, 0, 64, rank), managed = buffer_make(MANAGED, 0, 64);
  char kinds[100];
  int length = sizeof kinds, is_set = 0;
  MPI_Win win;
  MPI_Info info;
  const int code =
      MPI_Win_create(rank == 0 ? device.bytes : kinds, 64, 1, MPI_INFO_NULL, comm, &win);
  CHECK(rank == 0 ? class_of(code) == MPI_ERR_BASE : code != MPI_SUCCESS);
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win));
  OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  CHECK_CLASS(MPI_Win_attach(win, device.bytes, 64), MPI_ERR_BASE);
  OK(MPI_Win_free(&win));

  OK(MPI_Win_create(managed.bytes, 64, 1, MPI_INFO_NULL, comm, &win));
  OK(MPI_Win_fence(0, win));
  OK(MPI_Put(device.bytes, 64, MPI_BYTE, 1 - rank, 0, 64, MPI_BYTE, win));
  OK(MPI_Win_fence(0, win));
  CHECK(holds(managed, 64, 1 - rank));
  OK(MPI_Win_get_info(win, &info));
  OK(MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &length, kinds, &is_set));
  CHECK(is_set && strcmp(kinds, "mpi,system,cuda:host,cuda:managed") == 0);
  OK(MPI_Info_free(&info));
  OK(MPI_Win_free(&win));
  buffer_free(device);
  buffer_free(managed);
}

MAIN(CASE(every_pair_of_kinds), CASE(driver_loaded_late), CASE(receiver_without_driver),
     CASE(default_stream_goes_first), CASE(while_the_program_computes), CASE(addresses_used_again),
     CASE(device_reset), CASE(host_and_device_in_one_type), CASE(strides_take_few_calls),
     CASE(surplus_chunks_are_freed), CASE(windows_need_memory_that_the_cpu_reaches))
