#include "recovery/options.hpp"

#include "core/config/settings.hpp"
#include "core/config/words.hpp"

namespace bulkhead::kit {
namespace {

constexpr std::string_view key_prefix = "recovery_";
constexpr int versions_per_shared_one = 10;  // Beside a local directory.

Status read_entry(const Info::Entry& entry, Settings& into) {
  if (!entry.key.starts_with(key_prefix)) return {};
  std::vector<std::string> keys;
  for (const Setting& setting : setting_table()) {
    const std::string key = lowered(setting.name).substr(std::size("bulkhead"));
    if (key.starts_with(key_prefix)) keys.push_back(key);
    if (key != entry.key) continue;
    const std::string complaint = setting.parse(entry.value, into);
    if (complaint.empty()) return {};
    return fail(MPI_ERR_INFO_VALUE, "%s %s", key.c_str(), complaint.c_str());
  }
  // A misspelt key would otherwise cost the user's data.
  return fail(MPI_ERR_INFO_KEY, "there is no key %s.%s", in_quotes(entry.key).c_str(),
              advice(entry.key, Words(keys.begin(), keys.end())).c_str());
}

Status check_consistent(const Options& options, const Info& info) {
  const bool is_disk_only = options.memory == Options::Memory::none;
  // A site may set a signal and an interval for all jobs.
  const bool needs_directory = is_disk_only || !options.local_directory.empty() ||
                               options.resume_version != Options::automatic ||
                               (options.disk_signal && info.find("recovery_disk_signal")) ||
                               info.find("recovery_disk_interval");
  if (needs_directory && !options.uses_disk()) {
    return fail(MPI_ERR_INFO_VALUE,
                "checkpoints on disk need the key recovery_directory, or "
                "BULKHEAD_RECOVERY_DIRECTORY");
  }
  if (options.memory == Options::Memory::parity && options.copies >= options.parity_group) {
    return fail(MPI_ERR_INFO_VALUE, "a parity group of %d ranks cannot outlive %d deaths",
                options.parity_group, options.copies);
  }
  return {};
}

}  // namespace

Result<Options> Options::parse(const Info& info, bool overlaps_by_default) {
  Settings chosen = settings();
  for (const Info::Entry& entry : info.entries()) BULKHEAD_TRY(read_entry(entry, chosen));
  Options options{chosen.recovery};
  // A program's own texts count to the letter.
  if (const std::string* text = info.find("recovery_name")) options.name = *text;
  if (const std::string* text = info.find("recovery_directory")) options.directory = *text;
  BULKHEAD_TRY(check_consistent(options, info));

  if (!options.uses_disk()) options.disk_signal = 0;
  if (options.disk_interval == automatic) {
    options.disk_interval = options.local_directory.empty() ? 1 : versions_per_shared_one;
  }
  options.overlaps = options.disk_wait == DiskWait::off ||
                     (options.disk_wait == DiskWait::automatic && overlaps_by_default);
  options.expects_shrink = options.shrinks && info.find("recovery_without_spares");
  return options;
}

}  // namespace bulkhead::kit
