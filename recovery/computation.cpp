#include "recovery/computation.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "collectives/collectives.hpp"
#include "recovery/checkpoint_file.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {
namespace {

// With the program's real path, so that it does not matter how that was typed.
std::string own_command() {
  std::string words;
  if (const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen("/proc/self/cmdline", "re"),
                                                       std::fclose}) {
    for (int letter = 0; (letter = std::getc(file.get())) != EOF;) {
      words += static_cast<char>(letter);
    }
  }
  if (!words.ends_with('\0')) words += '\0';
  char path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  if (length <= 0) return words;
  std::string_view program(path, length);
  // The kernel adds this once the program has been built again.
  constexpr std::string_view replaced = " (deleted)";
  if (program.ends_with(replaced)) program.remove_suffix(replaced.size());
  return words.replace(0, words.find('\0'), program);
}

}  // namespace

Status name_by_command(Communicator& comm, std::string& name) {
  name = own_command();
  const std::uint64_t own = checksum_of(std::as_bytes(std::span(name)));
  std::vector<std::uint64_t> commands(comm.size());
  BULKHEAD_TRY(allgather(comm, &own, commands.data(), sizeof own));
  BULKHEAD_TRY(share_text(comm, name, 0));
  // A job of several programs: the others count by their checksums.
  commands.erase(std::unique(commands.begin(), commands.end()), commands.end());
  if (commands.size() > 1) {
    name += ": " + std::to_string(checksum_of(std::as_bytes(std::span(commands)))) + '\0';
  }
  return {};
}

}  // namespace bulkhead::kit
