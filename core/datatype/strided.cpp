#include "core/datatype/strided.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace bulkhead {

#ifdef __x86_64__

namespace {

constexpr Count lane_bytes = 4;
constexpr Count avx512_bytes = 64;

// Several close blocks to a vector, whose lanes are squeezed together or spread out.
[[gnu::target("avx512f")]] Count copy_close_blocks(const StridedBlocks& blocks, std::byte* packed,
                                                   bool packing) {
  const auto [first, count, stride, size] = blocks;
  const Count together = (avx512_bytes - size) / stride + 1;
  const auto low_lanes = [](Count bytes) { return (1U << bytes / lane_bytes) - 1; };
  const auto dense = static_cast<__mmask16>(low_lanes(together * size));
  __mmask16 spread = 0;
  for (Count block = 0; block < together; ++block)
    spread |= low_lanes(size) << block * stride / lane_bytes;
  Count done = 0;
  for (; done + together <= count; done += together) {
    std::byte* memory = first + done * stride;
    std::byte* row = packed + done * size;
    if (packing) {
      const __m512i lanes = _mm512_maskz_loadu_epi32(spread, memory);
      _mm512_mask_storeu_epi32(row, dense, _mm512_maskz_compress_epi32(spread, lanes));
    } else {
      const __m512i lanes = _mm512_maskz_loadu_epi32(dense, row);
      _mm512_mask_storeu_epi32(memory, spread, _mm512_maskz_expand_epi32(spread, lanes));
    }
  }
  return done;
}

// Blocks of at least one vector. A block's last vector may overlap the one before.
[[gnu::target("avx2")]] Count copy_wide_blocks(const StridedBlocks& blocks, std::byte* packed,
                                               bool packing) {
  constexpr Count width = sizeof(__m256i);
  const auto [first, count, stride, size] = blocks;
  for (Count block = 0; block < count; ++block) {
    std::byte* to = packing ? packed + block * size : first + block * stride;
    const std::byte* from = packing ? first + block * stride : packed + block * size;
    for (Count at = 0;; at = std::min(at + width, size - width)) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
      if (at == size - width) break;
    }
  }
  return count;
}

}  // namespace

Count copy_strided(const StridedBlocks& blocks, std::byte* packed, bool packing,
                   VectorWidth width) {
  const bool are_close = blocks.stride <= 16 && blocks.size < blocks.stride && blocks.size > 0 &&
                         (blocks.stride | blocks.size) % lane_bytes == 0;
  if (width == VectorWidth::avx512 && are_close) return copy_close_blocks(blocks, packed, packing);
  if (width >= VectorWidth::avx2 && blocks.size >= 32 && blocks.size <= 256) {
    return copy_wide_blocks(blocks, packed, packing);
  }
  return 0;
}

#else

Count copy_strided(const StridedBlocks& /*blocks*/, std::byte* /*packed*/, bool /*packing*/,
                   VectorWidth /*width*/) {
  return 0;
}

#endif

}  // namespace bulkhead
