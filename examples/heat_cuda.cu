// Heat spreads over a square plate, whose rows are shared out among the ranks and never leave their
// GPUs. Halos go from device memory to device memory, and the kit saves the plate from there. A
// spare takes a dead rank's place, and the checksum is that of a run with no failure.
//
//   nvcc -ccbin mpicxx heat_cuda.cu -o heat_cuda
//   mpiexec -n 5 --inject 'kill:rank=2,call=MPI_Sendrecv,n=300' ./heat_cuda
#include <mpi.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <vector>

#define TRY(call)                           \
  do {                                      \
    const int tried = (call);               \
    if (tried != MPI_SUCCESS) return tried; \
  } while (0)

namespace {

constexpr int side = 1024;
constexpr int steps = 400;
constexpr int steps_per_commit = 50;  // Even, so that the plate is in `now` at each commit.
constexpr int spares = 1;
constexpr int threads = 256;

// A rank's rows, between two halo rows.
struct Strip {
  int first = 0;
  int rows = 0;
  int up = MPI_PROC_NULL;
  int down = MPI_PROC_NULL;
  int step = 0;
  double* now = nullptr;
  double* next = nullptr;
};

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "heat_cuda: %s\n", cudaGetErrorString(result));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

__global__ void warm(double* plate, int first) {
  const int row = blockIdx.y, column = blockIdx.x * threads + threadIdx.x;
  const bool is_edge = column == 0 || column == side - 1;
  const bool is_hot = ((first + row) / 16 + column / 16) % 3 == 0;
  plate[(row + 1) * side + column] = is_edge ? 0 : is_hot ? 100 : 20;
}

__global__ void relax(const double* from, double* to) {
  const int column = blockIdx.x * threads + threadIdx.x, at = (blockIdx.y + 1) * side + column;
  if (column == 0 || column == side - 1) return;
  to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

Strip make_strip(MPI_Comm comm) {
  int rank = 0, size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  Strip strip;
  strip.first = side * rank / size;
  strip.rows = side * (rank + 1) / size - strip.first;
  if (rank > 0) strip.up = rank - 1;
  if (rank < size - 1) strip.down = rank + 1;
  for (double** plate : {&strip.now, &strip.next}) {
    const std::size_t bytes = sizeof(double) * (strip.rows + 2) * side;
    check(cudaMalloc(plate, bytes));
    check(cudaMemset(*plate, 0, bytes));
  }
  return strip;
}

// The kernels run in the default stream, which MPI's copies follow. After a kernel in any other
// stream, a program must wait for that stream before it calls MPI.
int take_step(MPI_Comm comm, const Strip& strip, double* from, double* to) {
  const int last = strip.rows * side;
  TRY(MPI_Sendrecv(from + side, side, MPI_DOUBLE, strip.up, 0, from + last + side, side, MPI_DOUBLE,
                   strip.down, 0, comm, MPI_STATUS_IGNORE));
  TRY(MPI_Sendrecv(from + last, side, MPI_DOUBLE, strip.down, 0, from, side, MPI_DOUBLE, strip.up,
                   0, comm, MPI_STATUS_IGNORE));
  relax<<<dim3(side / threads, strip.rows), threads>>>(from, to);
  check(cudaGetLastError());
  return MPI_SUCCESS;
}

int print_checksum(MPI_Comm comm, const Strip& strip) {
  std::vector<std::uint64_t> bits(strip.rows * side);
  check(cudaMemcpy(bits.data(), strip.now + side, bits.size() * sizeof(double), cudaMemcpyDefault));
  std::uint64_t own = 0, sum = 0, place = std::uint64_t{side} * strip.first;
  for (const std::uint64_t value : bits) own += (value ^ value >> 29) * (2 * place++ + 1);
  TRY(MPI_Reduce(&own, &sum, 1, MPI_UINT64_T, MPI_SUM, 0, comm));
  if (strip.first == 0) std::printf("checksum %016" PRIx64 "\n", sum);
  return MPI_SUCCESS;
}

int resume(MPI_Comm* comm, Strip& strip) {
  MPI_Count version = 0;
  TRY(MPIX_Recovery_restore(*comm, &version));
  if (version == 0) {
    strip.step = 0;
    warm<<<dim3(side / threads, strip.rows), threads>>>(strip.now, strip.first);
  } else if (strip.first == 0) {
    std::fprintf(stderr, "resuming from step %d\n", strip.step);
  }
  while (strip.step < steps) {
    TRY(take_step(*comm, strip, strip.now, strip.next));
    TRY(take_step(*comm, strip, strip.next, strip.now));
    strip.step += 2;
    if (strip.step % steps_per_commit == 0) TRY(MPIX_Recovery_commit(*comm));
  }
  TRY(print_checksum(*comm, strip));
  return MPIX_Recovery_end(comm);
}

int simulate() {
  MPI_Comm comm;
  int is_replacement = 0, code = MPI_SUCCESS;
  TRY(MPIX_Recovery_begin(MPI_COMM_WORLD, spares, MPI_INFO_NULL, &comm, &is_replacement));
  if (comm == MPI_COMM_NULL) return MPI_SUCCESS;  // A spare that was never needed.
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

  Strip strip = make_strip(comm);
  TRY(MPIX_Recovery_protect(comm, 0, &strip.step, 1, MPI_INT));
  TRY(MPIX_Recovery_protect(comm, 1, strip.now + side, strip.rows * side, MPI_DOUBLE));
  while ((code = resume(&comm, strip)) == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED) {
    TRY(MPIX_Recovery_repair(&comm));
  }
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, devices = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  check(cudaGetDeviceCount(&devices));
  check(cudaSetDevice(rank % devices));

  const int code = simulate();
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    std::fprintf(stderr, "heat_cuda: rank %d cannot go on: %s\n", rank, text);
  }
  MPI_Finalize();
  return code != MPI_SUCCESS;
}
