// Packing and reduction kernels beside memcpy, which is their limit. Rates count packed bytes.
#include <benchmark/benchmark.h>

#include <cstring>
#include <vector>

#include "core/datatype/derived.hpp"
#include "core/datatype/kernels.hpp"

namespace bulkhead {
namespace {

constexpr Count payload = 128 * 1024;

template <class Body>
void time_payload(benchmark::State& state, Count bytes, Body body) {
  for ([[maybe_unused]] auto turn : state) {
    body();
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * bytes);
}

void plain_memcpy(benchmark::State& state) {
  std::vector<std::byte> from(payload);
  std::vector<std::byte> to(payload);
  benchmark::DoNotOptimize(to.data());
  time_payload(state, payload, [&] { std::memcpy(to.data(), from.data(), payload); });
}
BENCHMARK(plain_memcpy);

void time_type(benchmark::State& state, DerivedDatatype::Made made, bool packing) {
  DerivedDatatype& type = **made;
  type.commit();
  std::vector<std::byte> memory(type.extent);
  std::vector<std::byte> packed(type.size);
  time_payload(state, type.size, [&] {
    packing ? type.pack(memory.data(), 0, type.size, packed.data())
            : type.unpack(memory.data(), 0, type.size, packed.data());
  });
}

// The arguments are the block's size, and the stride.
void strided(benchmark::State& state, bool packing) {
  const Count block = state.range(0);
  time_type(state,
            DerivedDatatype::of_block({0, block, retain(Datatype::named(MPI_BYTE))},
                                      payload / block, state.range(1)),
            packing);
}
void strided_shapes(benchmark::internal::Benchmark* cases) {
  cases->Args({4, 8})->Args({8, 16})->Args({8, 32})->Args({24, 96})->Args({80, 160})->Args(
      {256, 1024});
}
BENCHMARK_CAPTURE(strided, pack, true)->Apply(strided_shapes);
BENCHMARK_CAPTURE(strided, unpack, false)->Apply(strided_shapes);

void irregular_doubles(benchmark::State& state) {
  std::vector<Block> blocks;
  for (Count index = 0; index < payload / 8; ++index) {
    blocks.push_back({32 * index + index * index % 3 * 8, 1, retain(Datatype::named(MPI_DOUBLE))});
  }
  time_type(state, DerivedDatatype::of_blocks(std::move(blocks)), true);
}
BENCHMARK(irregular_doubles);

// The argument is the `VectorWidth`.
void reduce(benchmark::State& state, Operation::Code code, Representation representation) {
  const auto width = static_cast<VectorWidth>(state.range(0));
  if (width > widest_vectors()) return state.SkipWithError("this CPU lacks the instructions");
  const ReductionKernel kernel = find_kernel(code, representation, width);
  std::vector<std::byte> in(payload);
  std::vector<std::byte> inout(payload);
  time_payload(state, payload, [&] { kernel(in.data(), inout.data(), inout.data(), payload); });
}
BENCHMARK_CAPTURE(reduce, sum_double, Operation::Code::sum, Representation::float64)
    ->DenseRange(0, 2);
BENCHMARK_CAPTURE(reduce, max_float, Operation::Code::maximum, Representation::float32)
    ->DenseRange(0, 2);
BENCHMARK_CAPTURE(reduce, min_int64, Operation::Code::minimum, Representation::int64)
    ->DenseRange(0, 2);

}  // namespace
}  // namespace bulkhead
