#include "recovery/checkpoint_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <vector>

namespace bulkhead::kit {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr Count header_bytes = sizeof(RecordHeader);

// CRC-64/XZ, eight bytes at a time.
class Crc64 {
 public:
  constexpr Crc64() {
    for (std::size_t byte = 0; byte < 256; ++byte) {
      std::uint64_t remainder = byte;
      for (auto& table : tables_) {
        for (int bit = 0; bit < 8; ++bit) {
          remainder = remainder >> 1 ^ (remainder & 1) * 0xc96c5795d7870f42ULL;
        }
        table[byte] = remainder;
      }
    }
  }

  std::uint64_t of(std::span<const std::byte> bytes, std::uint64_t so_far) const {
    std::uint64_t crc = ~so_far;
    for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      word ^= std::exchange(crc, 0);
#pragma GCC unroll 8
      for (int place = 0; place < 8; ++place) crc ^= tables_[7 - place][word >> 8 * place & 0xff];
    }
    for (const std::byte byte : bytes) {
      crc = crc >> 8 ^ tables_[0][(crc ^ static_cast<std::uint64_t>(byte)) & 0xff];
    }
    return ~crc;
  }

 private:
  std::array<std::array<std::uint64_t, 256>, 8> tables_{};
};

const char* read_at(const Descriptor& file, Count offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t moved = pread(file.get(), bytes.data(), bytes.size(), offset);
    if (moved == 0) return "its length is wrong";
    if (moved < 0 && errno == EINTR) continue;
    if (moved < 0) return describe_errno(errno);
    bytes = bytes.subspan(moved);
    offset += moved;
  }
  return nullptr;
}

const char* read_header(const Descriptor& file, Record& record, RecordHeader& header) {
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0) return describe_errno(errno);
  const Count room = facts.st_size - record.offset - header_bytes;
  if (room < 0) return "it is too short to be a checkpoint file";
  const char* problem = read_at(file, record.offset, std::as_writable_bytes(std::span(&header, 1)));
  if (problem) return problem;
  if (header.magic != RecordHeader::own_magic) return "it is not a checkpoint file";
  if (header.format < 1 || header.format > newest_format) {
    return "it is in a format that this version does not know";
  }
  const bool is_manifest = record.first_rank == Record::manifest;
  if (is_manifest) {
    record.format = header.format;
    record.length = header.length;
  }
  if (header.version != record.version || header.writer != record.writer ||
      header.first_rank != record.first_rank || header.format != record.format) {
    return "it belongs to another checkpoint or rank";
  }
  const bool fills_file = is_manifest || record.format == 1;
  if (fills_file ? header.length != room : header.length > room) return "its length is wrong";
  return header.length == record.length ? nullptr : "it contradicts the manifest";
}

}  // namespace

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t so_far) {
  static constexpr Crc64 crc;
  return crc.of(bytes, so_far);
}

const char* describe_errno(int number) {
  char unknown[32];  // Used only for a number that has no lasting text.
  const char* text = strerror_r(number, unknown, sizeof unknown);
  return text != unknown ? text : "the file system gave an error that has no name";
}

Descriptor open_checkpoint_file(const std::string& path, int flags) {
  return Descriptor::open([&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); });
}

const char* read_record(Record& record, const std::function<std::byte*(Count)>& make_room) {
  const Descriptor file = open_checkpoint_file(record.path, O_RDONLY);
  RecordHeader header{};
  if (const char* problem = read_header(file, record, header)) return problem;
  std::byte* const contents = make_room ? make_room(record.length) : nullptr;
  std::vector<std::byte> scratch(contents ? 0 : std::min(record.length, file_chunk_bytes));
  std::uint64_t checksum = 0;
  for (Count done = 0; done < record.length; done += file_chunk_bytes) {
    const std::span chunk(contents ? contents + done : scratch.data(),
                          std::min(record.length - done, file_chunk_bytes));
    if (const char* problem = read_at(file, record.offset + header_bytes + done, chunk)) {
      return problem;
    }
    checksum = checksum_of(chunk, checksum);
  }
  return checksum == header.checksum ? nullptr : "its checksum is wrong";
}

const char* read_from_record(const Record& record, Count offset, std::span<std::byte> into) {
  const Descriptor file = open_checkpoint_file(record.path, O_RDONLY);
  return file ? read_at(file, record.offset + header_bytes + offset, into) : describe_errno(errno);
}

}  // namespace bulkhead::kit
