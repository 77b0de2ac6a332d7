// Reads tables out of a program or shared library.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "core/base/descriptor.hpp"

namespace bulkhead {

class ElfFile {
 public:
  explicit ElfFile(const char* path) : descriptor_(open(path, O_RDONLY | O_CLOEXEC)) {}

  template <class Entry>
  struct Table {
    std::vector<Entry> entries;
    std::vector<char> names;  // What the entries' offsets refer to. Ends with a null.
  };

  // The first section of that type. Empty if there is none, or the file is not sound.
  template <class Entry>
  Table<Entry> table(unsigned type) const {
    const auto header = read<ElfW(Ehdr)>(0, 1);
    if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
    const auto sections = read<ElfW(Shdr)>(header[0].e_shoff, header[0].e_shnum);
    for (const auto& section : sections) {
      if (section.sh_type != type || section.sh_link >= sections.size()) continue;
      const auto& strings = sections[section.sh_link];
      Table<Entry> found{read<Entry>(section.sh_offset, section.sh_size / sizeof(Entry)),
                         read<char>(strings.sh_offset, strings.sh_size)};
      found.names.push_back('\0');
      return found;
    }
    return {};
  }

  // The contents of the first section with that name, or nothing.
  std::vector<char> section(const char* name) const {
    const auto header = read<ElfW(Ehdr)>(0, 1);
    if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
    const auto sections = read<ElfW(Shdr)>(header[0].e_shoff, header[0].e_shnum);
    if (header[0].e_shstrndx >= sections.size()) return {};
    const auto& strings = sections[header[0].e_shstrndx];
    std::vector<char> names = read<char>(strings.sh_offset, strings.sh_size);
    names.push_back('\0');
    for (const auto& each : sections) {
      if (each.sh_name < names.size() && std::strcmp(&names[each.sh_name], name) == 0) {
        return read<char>(each.sh_offset, each.sh_size);
      }
    }
    return {};
  }

 private:
  // Empty unless all of it is there.
  template <class T>
  std::vector<T> read(std::size_t offset, std::size_t count) const {
    constexpr std::size_t most_bytes = 64 << 20;
    if (count > most_bytes / sizeof(T)) return {};
    std::vector<T> items(count);
    const auto bytes = static_cast<ssize_t>(count * sizeof(T));
    if (pread(descriptor_.get(), items.data(), bytes, static_cast<off_t>(offset)) != bytes)
      return {};
    return items;
  }

  Descriptor descriptor_;
};

}  // namespace bulkhead
