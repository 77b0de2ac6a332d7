#include "core/launch/call_sites.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <climits>
#include <cstdio>

#include "core/launch/job.hpp"
#include "core/launch/speak.hpp"

namespace bulkhead {
namespace {

struct SiteCounter {
  std::atomic<void*> address{nullptr};
  std::atomic<std::uint64_t> visits{0};
};

constexpr std::size_t most_sites = 1 << 14;
SiteCounter* site_counters = nullptr;  // Open addressing. Kept until the process ends.
int site_log = -1;

SiteCounter* counter_for(void* address) {
  const std::size_t start = reinterpret_cast<std::uintptr_t>(address) / 4;
  for (std::size_t probe = 0; probe < most_sites; ++probe) {
    SiteCounter& counter = site_counters[(start + probe) % most_sites];
    void* holder = nullptr;
    if (counter.address.compare_exchange_strong(holder, address) || holder == address) {
      return &counter;
    }
  }
  static std::atomic<bool> warned{false};
  if (!warned.exchange(true)) speak("only the first %zu call sites are recorded", most_sites);
  return nullptr;
}

}  // namespace

CallSite locate_call(void* return_address) {
  Dl_info ignored;
  link_map* file = nullptr;
  if (dladdr1(return_address, &ignored, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  return {file->l_name, reinterpret_cast<std::uintptr_t>(return_address) - file->l_addr};
}

bool start_recording_sites(const char* path) {
  site_counters = new SiteCounter[most_sites];
  site_log = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  return site_log >= 0;
}

void record_site(const char* call, void* return_address) {
  SiteCounter* counter = site_log >= 0 ? counter_for(return_address) : nullptr;
  if (!counter) return;
  const std::uint64_t visit = ++counter->visits;
  if (!std::has_single_bit(visit)) return;
  const CallSite site = locate_call(return_address);
  const bool in_program = *site.file == '\0';
  char program[PATH_MAX] = "";
  if (site.offset == 0 || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  dprintf(site_log, "%d\t%ju\t%s\t%zx\t%d\t%s\n", job().rank, std::uintmax_t{visit}, call,
          site.offset, in_program, in_program ? program : site.file);
}

}  // namespace bulkhead
