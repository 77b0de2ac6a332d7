// Times messages between two ranks' buffers beside cudaMemcpy between the same kinds of memory in
// one process. Fails if 64 MiB from a device goes at less than 0.8 of that speed.
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

constexpr int longest = 64 << 20;
constexpr double target = 0.8;
int rank;

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "gpu_speed: %s\n", cudaGetErrorString(result));
  MPI_Abort(MPI_COMM_WORLD, 2);
}

struct Memory {
  const char* name;
  char* from;
  char* to;
};

// The median of some rounds, in microseconds, as rank 0 sees it.
template <class Work>
double time_of(Work work) {
  constexpr int repeats = 8;
  std::vector<double> times;
  for (int round = 0; round < 9; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < repeats; ++i) work();
    times.push_back((MPI_Wtime() - start) * 1e6 / repeats);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Until the sender knows that all is in the receiver's buffer.
void send_and_confirm(const void* from, void* to, int count, MPI_Datatype type) {
  if (rank == 0) {
    MPI_Send(from, count, type, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(to, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

// Gives the message's share of cudaMemcpy's speed.
double compare(const Memory& source, const Memory& target, int bytes) {
  std::vector<char> values(bytes), arrived(bytes);
  for (char& value : values) value = static_cast<char>(std::rand());
  check(cudaMemcpy(source.from, values.data(), bytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
  const double alone = time_of([&] {
    if (rank != 0) return;
    check(cudaMemcpy(target.to, source.from, bytes, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());  // A copy to a device returns early.
  });
  const double sent = time_of([&] { send_and_confirm(source.from, target.to, bytes, MPI_BYTE); });
  check(cudaMemcpy(arrived.data(), target.to, bytes, cudaMemcpyDefault));
  if (arrived != values) MPI_Abort(MPI_COMM_WORLD, 3);
  if (rank == 0) {
    std::printf("%-8s to %-8s %9d %11.1f %11.1f %6.2f\n", source.name, target.name, bytes, alone,
                sent, alone / sent);
  }
  return alone / sent;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Memory device{"device"}, pinned{"pinned"}, pageable{"pageable"};
  for (char* Memory::*buffer : {&Memory::from, &Memory::to}) {
    check(cudaMalloc(&(device.*buffer), longest));
    check(cudaMallocHost(&(pinned.*buffer), longest));
    pageable.*buffer = static_cast<char*>(std::calloc(longest, 1));
  }

  if (rank == 0) std::printf("%30s %11s %11s %6s\n", "bytes", "cudaMemcpy", "MPI (us)", "speed");
  bool is_on_target = true;
  for (const int bytes : {8, 32 << 10, 1 << 20, longest}) {
    for (const Memory& to : {device, pinned, pageable}) {
      is_on_target &= compare(device, to, bytes) >= target || bytes != longest;
    }
    for (const Memory& from : {pinned, pageable}) compare(from, device, bytes);
  }

  MPI_Datatype column;
  MPI_Type_vector(16384, 1, 64, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  const double strided = time_of([&] { send_and_confirm(device.from, device.to, 1, column); });
  const double reduced = time_of(
      [&] { MPI_Allreduce(device.from, device.to, 1 << 18, MPI_INT, MPI_BXOR, MPI_COMM_WORLD); });
  if (rank == 0) std::printf("a column of 16384 doubles: %.1f us\n", strided);
  if (rank == 0) std::printf("an allreduce of 1 MiB: %.1f us\n", reduced);
  MPI_Type_free(&column);
  MPI_Finalize();
  return rank == 0 && !is_on_target;
}
