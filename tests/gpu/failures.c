// run: -n 2 -- sender_dies_before_the_copy
// run: BULKHEAD_GPU_IPC=off -n 2 -- sender_dies_after_its_send
// run: -n 2 -- receiver_dies_before_the_copy
// run: -n 2 -- sender_revokes_and_rewrites
// run: -n 3 -- member_dies_during_a_collective
// run: BULKHEAD_TRANSPORTS=shm -n 2 -- dead_senders_memory_is_let_go
// run: BULKHEAD_TRANSPORTS=shm -n 2 -- freed_memory_is_let_go
// run: -n 2 -- senders_device_fails
// run: -n 2 -- receivers_device_fails
// run: -n 2 -- device_fails_in_a_collective
// run: -n 2 -- device_fails_in_a_commit
// run: -n 1 -- buffer_longer_than_its_allocation
// run: -n 2 -- each_driver_call_runs_out_of_memory
#include "patterns.h"

/* After an error the program may rewrite the buffer, and no copy may then change it. */
static void check_is_ours_again(struct buffer own, int bytes) {
  char* values = pattern(bytes, 77);
  void* stream = NULL;
  enter_gpu(0);
  OK(DRIVER("cuStreamCreate", void**, unsigned)(&stream, 1));
  OK(DRIVER("cuMemcpyAsync", void*, void*, size_t, void*)(own.bytes, values, bytes, stream));
  OK(DRIVER("cuCtxSynchronize", void)());
  leave_gpu();
  CHECK(holds(own, bytes, 77));
  free(values);
  buffer_free(own);
}

static void recover(void) {
  MPI_Comm survivors;
  OK(MPIX_Comm_shrink(comm, &survivors));
  check_works(survivors);
  OK(MPI_Comm_free(&survivors));
}

/* Rank 0 has matched rank 1's message when this returns there, but its device is busy. */
static struct buffer start_delayed_transfer(MPI_Request* request) {
  const struct buffer own = filled(DEVICE, 0, LARGE, rank);
  await_default_stream(0);
  if (rank == 1) OK(MPI_Isend(own.bytes, LARGE, MPI_BYTE, 0, 0, comm, request));
  if (rank == 1) return own;
  OK(MPI_Probe(1, 0, comm, MPI_STATUS_IGNORE));
  start_long_kernel();
  OK(MPI_Irecv(own.bytes, LARGE, MPI_BYTE, 1, 0, comm, request));
  return own;
}

/* Over a network the bytes may all have arrived first. */
static void check_failed_or_whole(MPI_Request* request, int expected, struct buffer own) {
  const int code = MPI_Wait(request, MPI_STATUS_IGNORE);
  CHECK(code == MPI_SUCCESS ? holds(own, LARGE, 1) : class_of(code) == expected);
  check_is_ours_again(own, LARGE);
}

static void sender_dies_before_the_copy(void) {
  MPI_Request request;
  const struct buffer own = start_delayed_transfer(&request);
  kill_rank(1);
  check_failed_or_whole(&request, FAILED, own);
  recover();
}

static void sender_dies_after_its_send(void) {
  MPI_Request request;
  const struct buffer own = start_delayed_transfer(&request);
  if (rank == 1) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (rank == 1) signal_to(0);
  if (rank == 0) OK(signal_from(1));
  kill_rank(1);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(holds(own, LARGE, 1));
  recover();
  buffer_free(own);
}

static void receiver_dies_before_the_copy(void) {
  const struct buffer small = filled(DEVICE, 0, 8, 0), large = filled(DEVICE, 0, LARGE, 0);
  MPI_Request requests[2];
  gather_at(1);
  if (rank == 1) raise(SIGKILL);
  start_long_kernel();
  OK(MPI_Isend(small.bytes, 8, MPI_BYTE, 1, 0, comm, &requests[0]));
  OK(MPI_Isend(large.bytes, LARGE, MPI_BYTE, 1, 0, comm, &requests[1]));
  CHECK_CLASS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), FAILED);
  buffer_free(large);
  const int code = MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  CHECK(code == MPI_SUCCESS || class_of(code) == FAILED);
  buffer_free(small);
  recover();
}

static void sender_revokes_and_rewrites(void) {
  MPI_Request request;
  const struct buffer own = start_delayed_transfer(&request);
  gather_at(1);
  if (rank == 1) OK(MPIX_Comm_revoke(comm));
  check_failed_or_whole(&request, REVOKED, own);
  meet();
}

static void member_dies_during_a_collective(void) {
  const struct buffer in = filled(DEVICE, 0, LARGE, 0), out = filled(DEVICE, 0, LARGE, 0);
  MPI_Request request;
  await_default_stream(0);
  start_long_kernel();
  if (rank != 2)
    OK(MPI_Ialltoall(in.bytes, LARGE / 3, MPI_BYTE, out.bytes, LARGE / 3, MPI_BYTE, comm,
                     &request));
  kill_rank(2);
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), FAILED);
  buffer_free(in);
  check_is_ours_again(out, LARGE);
  recover();
}

enum { HUGE_BYTES = 256 << 20 };

/* The stand-in counts what is mapped. A real device shows it as less free memory. */
static long long bytes_held(void) {
  size_t available = 0, total = 0;
  if (is_stand_in()) return (long long)((size_t(*)(int))driver_function("stand_in_bytes"))(0);
  enter_gpu(0);
  OK(DRIVER("cuMemGetInfo_v2", size_t*, size_t*)(&available, &total));
  leave_gpu();
  return (long long)(total - available);
}

static long long map_senders_allocation(struct buffer* own) {
  *own = buffer_make(DEVICE, 0, rank == 1 ? HUGE_BYTES : LARGE);
  OK(rank == 1 ? MPI_Send(own->bytes, LARGE, MPI_BYTE, 0, 0, comm)
               : MPI_Recv(own->bytes, LARGE, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE));
  const long long held = bytes_held();
  if (rank == 0) CHECK(held >= HUGE_BYTES);
  return held;
}

static void dead_senders_memory_is_let_go(void) {
  struct buffer own;
  const long long held = map_senders_allocation(&own);
  kill_rank(1);
  recover();
  while (bytes_held() > held - HUGE_BYTES) sched_yield();
  buffer_free(own);
}

static void freed_memory_is_let_go(void) {
  struct buffer own;
  const long long held = map_senders_allocation(&own);
  gather_at(1);
  if (rank == 1) buffer_free(own);
  while (rank == 0 && bytes_held() > held - HUGE_BYTES) sched_yield();
  OK(MPI_Barrier(comm));
}

/* A kernel writes to address 0, after which the context can do nothing more. */
static void break_device(void) {
  static const char code[] =
      ".version 7.0\n.target sm_52\n.address_size 64\n.entry bad() {\n"
      ".reg .u64 a;\nmov.u64 a, 0;\nst.global.u64 [a], a;\nret;\n}\n";
  void *module = NULL, *kernel = NULL;
  enter_gpu(0);
  OK(DRIVER("cuModuleLoadData", void**, const char*)(&module, code));
  OK(DRIVER("cuModuleGetFunction", void**, void*, const char*)(&kernel, module, "bad"));
  OK(DRIVER("cuLaunchKernel", void*, int, int, int, int, int, int, int, void*, void*, void*)(
      kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  CHECK(DRIVER("cuCtxSynchronize", void)() != 0);
  leave_gpu();
}

static void check_names(int code, const char* error) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  CHECK_CLASS(code, MPIX_ERR_GPU);
  OK(MPI_Error_string(code, text, &length));
  CHECK(strstr(text, error));
}

static int pass(struct buffer own, int count, MPI_Datatype type) {
  return rank == 0 ? MPI_Send(own.bytes, count, type, 1, 0, comm)
                   : MPI_Recv(own.bytes, count, type, 0, 0, comm, MPI_STATUS_IGNORE);
}

static void senders_device_fails(void) {
  const struct buffer own = filled(DEVICE, 0, LARGE, rank);
  MPI_Datatype halves = swapped_halves(LARGE);
  OK(pass(own, 8, MPI_BYTE));
  if (rank == 0) break_device();
  check_names(pass(own, 8, MPI_BYTE), "CUDA_ERROR_ILLEGAL_ADDRESS");
  check_names(pass(own, 1, halves), "CUDA_ERROR_ILLEGAL_ADDRESS");
  check_names(pass(own, LARGE, MPI_BYTE), "CUDA_ERROR_ILLEGAL_ADDRESS");
  check_names(MPI_Sendrecv_replace(own.bytes, LARGE, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, comm,
                                   MPI_STATUS_IGNORE),
              "CUDA_ERROR_ILLEGAL_ADDRESS");
  check_works(comm);
  OK(MPI_Type_free(&halves));
}

static void receivers_device_fails(void) {
  const struct buffer own = filled(DEVICE, 0, LARGE, rank);
  const int sizes[] = {8, LARGE};
  if (rank == 1) break_device();
  for (int i = 0; i < COUNT_OF(sizes); ++i) {
    const int code = pass(own, sizes[i], MPI_BYTE);
    if (rank == 0) OK(code);
    if (rank == 1) check_names(code, "CUDA_ERROR_ILLEGAL_ADDRESS");
  }
  check_works(comm);
}

static void device_fails_in_a_collective(void) {
  const struct buffer own = filled(DEVICE, 0, 8, rank);
  if (rank == 1) break_device();
  const int code = MPI_Allreduce(MPI_IN_PLACE, own.bytes, 2, MPI_INT, MPI_BOR, comm);
  if (rank == 0) CHECK_CLASS(code, REVOKED);
  if (rank == 1) check_names(code, "CUDA_ERROR_ILLEGAL_ADDRESS");
}

static void device_fails_in_a_commit(void) {
  const struct buffer own = filled(DEVICE, 0, LARGE, rank), host = buffer_make(PAGEABLE, 0, LARGE);
  MPI_Comm work;
  MPI_Count version = 0;
  int is_replacement = 0;
  OK(MPIX_Recovery_begin(comm, 0, MPI_INFO_NULL, &work, &is_replacement));
  OK(MPIX_Recovery_protect(work, 0, own.bytes, LARGE, MPI_BYTE));
  OK(MPIX_Recovery_commit(work));
  if (rank == 1) break_device();
  CHECK_CLASS(MPIX_Recovery_commit(work), rank == 1 ? MPIX_ERR_GPU : REVOKED);
  OK(MPIX_Recovery_repair(&work));
  CHECK_CLASS(MPIX_Recovery_restore(work, &version), rank == 1 ? MPIX_ERR_GPU : MPI_SUCCESS);
  CHECK_CLASS(MPI_Barrier(work), REVOKED);
  OK(MPIX_Recovery_repair(&work));
  OK(MPIX_Recovery_protect(work, 0, host.bytes, LARGE, MPI_BYTE));
  OK(MPIX_Recovery_restore(work, &version));
  CHECK(version == 1 && holds(host, LARGE, rank));
  OK(MPIX_Recovery_end(&work));
  buffer_free(host);
}

static void buffer_longer_than_its_allocation(void) {
  static char packed[100000];
  const struct buffer own = buffer_make(DEVICE, 0, 1000);
  int position = 0;
  check_names(MPI_Pack(own.bytes, sizeof packed, MPI_BYTE, packed, sizeof packed, &position, comm),
              "CUDA_ERROR_INVALID_VALUE");
  buffer_free(own);
}

/* True if the call was made, and so failed. A fresh context has nothing pooled. */
static int fail_one_call(const char* name, int calls_to_pass, int victim, int is_contiguous) {
  const int out_of_memory = 2;
  const struct buffer own = filled(DEVICE, 0, LARGE, rank);
  MPI_Datatype halves = swapped_halves(LARGE);
  const long before = driver_calls(name);
  void (*const fail)(const char*, int, int) =
      (void (*)(const char*, int, int))driver_function("stand_in_fail");
  if (rank == victim) fail(name, calls_to_pass, out_of_memory);
  const int code = is_contiguous ? pass(own, LARGE, MPI_BYTE) : pass(own, 1, halves);
  int has_failed = rank == victim && driver_calls(name) - before > calls_to_pass;
  fail(name, -1, 0);
  OK(MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_LOR, comm));
  if (code == MPI_SUCCESS) {
    const struct buffer host = buffer_make(PAGEABLE, 0, LARGE);
    int position = 0;
    OK(MPI_Pack(own.bytes, LARGE, MPI_BYTE, host.bytes, LARGE, &position, comm));
    CHECK(holds(host, LARGE, 0));
    buffer_free(host);
  } else {
    CHECK(has_failed && class_of(code) == MPI_ERR_NO_MEM);
  }
  OK(MPI_Type_free(&halves));
  buffer_free(own);
  OK(DRIVER("cuDevicePrimaryCtxReset_v2", int)(0));
  return has_failed;
}

static void each_driver_call_runs_out_of_memory(void) {
  const char* names[] = {"cuMemHostAlloc", "cuStreamCreate",    "cuEventCreate",
                         "cuMemcpyAsync",  "cuIpcGetMemHandle", "cuIpcOpenMemHandle_v2"};
  int failures = 0;
  need_stand_in();
  for (int i = 0; i < COUNT_OF(names) * 4; ++i) {
    for (int passed = 0; fail_one_call(names[i / 4], passed, i % 2, i / 2 % 2); ++passed)
      ++failures;
  }
  CHECK(failures > 20);
}

MAIN(CASE(sender_dies_before_the_copy), CASE(sender_dies_after_its_send),
     CASE(receiver_dies_before_the_copy), CASE(sender_revokes_and_rewrites),
     CASE(member_dies_during_a_collective), CASE(dead_senders_memory_is_let_go),
     CASE(freed_memory_is_let_go), CASE(senders_device_fails), CASE(receivers_device_fails),
     CASE(device_fails_in_a_collective), CASE(device_fails_in_a_commit),
     CASE(buffer_longer_than_its_allocation), CASE(each_driver_call_runs_out_of_memory))
