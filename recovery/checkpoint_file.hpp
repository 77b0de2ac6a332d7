// The checksummed records of a checkpoint on disk, and how to read them. docs/checkpoint-format.md
// gives the format. This needs no engine, so bulkhead-checkpoint uses it too.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>

#include "core/base/descriptor.hpp"
#include "core/base/status.hpp"

namespace bulkhead::kit {

inline constexpr std::uint32_t newest_format = 2;
// Files are read and written in pieces of this size.
inline constexpr Count file_chunk_bytes = Count{1} << 20;

// CRC-64/XZ. `so_far` is that of the bytes that came before.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t so_far = 0);

// Never null, even for a number that the C library does not know.
const char* describe_errno(int number);

struct RecordHeader {
  static constexpr std::array<char, 8> own_magic = {'B', 'U', 'L', 'K', 'C', 'K', 'P', 'T'};

  std::array<char, 8> magic;
  std::uint32_t format;
  std::int32_t first_rank;
  Count version;
  std::uint64_t writer;
  Count length;
  std::uint64_t checksum;  // Of the contents.
};

// Where a record is, and what its header must say.
struct Record {
  static constexpr int manifest = -1;

  std::string path;
  Count version = 0;
  std::uint64_t writer = 0;  // Differs for each job, and after each repair.
  int first_rank = manifest;
  // A manifest's own header gives these.
  std::uint32_t format = newest_format;
  Count length = 0;
  Count offset = 0;
};

// These give what is wrong, or null. They wait for the disk, so call them without the engine lock.

// Verifies the record. Once its header is sound, `make_room` may say where to put the contents.
const char* read_record(Record& record, const std::function<std::byte*(Count)>& make_room = {});
// From a record that has been verified.
const char* read_from_record(const Record& record, Count offset, std::span<std::byte> into);

// Without blocking, in case something other than a file has been put there.
Descriptor open_checkpoint_file(const std::string& path, int flags);

}  // namespace bulkhead::kit
