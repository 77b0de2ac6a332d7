// The BULKHEAD_ environment variables. To add one: a field here and a row in settings_table.cpp.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/clock.hpp"
#include "core/base/status.hpp"
#include "core/config/algorithm_names.hpp"
#include "core/config/recovery_options.hpp"
#include "core/config/transport_table.hpp"

namespace bulkhead {

enum class Quorum : std::uint8_t { half, strict, off, automatic };
enum class OnFailure : std::uint8_t { automatic, go_on, abort };
enum class Choice : std::uint8_t { automatic, on, off };

// In the order of `ErrorHandler::Action`.
inline constexpr char initial_handler_words[] =
    "mpi_errors_are_fatal mpi_errors_abort mpi_errors_return";

// Defaults come from the table.
struct Settings {
  static constexpr std::int64_t inherited = -2;
  static constexpr std::int64_t unlimited = -1;

  std::array<bool, transport_table.size()> allows_transport{};
  bool allows_shm{};              // Windows and collectives then share memory too.
  Nanoseconds failure_timeout{};  // 0: off. Silence is timed by `silence_limit`.
  bool failure_timeout_given{};
  Quorum quorum{};
  std::string witness_directory;
  OnFailure on_failure{};
  int initial_handler{};  // A place in `initial_handler_words`.
  std::string inject;
  std::int64_t core_limit{};      // Bytes, `inherited` or `unlimited`.
  std::uint32_t traced_topics{};  // A bit for each `TraceTopic`.
  bool crash_trace{};
  bool abort_trace{};
  Nanoseconds abort_delay{};    // May be `unlimited`.
  Nanoseconds start_timeout{};  // 0: off.
  std::array<Algorithm, collective_names.size()> collective_algorithms{};
  int collective_shared_after{};  // 0: never.
  int collective_node_size{};
  bool collective_check{};
  std::string interfaces;
  std::string excluded_interfaces;
  int first_port{};  // Both 0: any.
  int last_port{};
  Choice single_copy{};
  bool gpu_ipc{};
  Choice ucx_remote_memory{};
  Choice ofi_remote_memory{};
  std::string name_directory;
  int spares{};
  RecoveryOptions recovery;
  std::string c_compiler;
  std::string cxx_compiler;
  std::string fortran_compiler;
};

// Reads the environment once; later calls repeat the verdict. A bad value is MPI_ERR_ARG, with
// the complaint as its cause. `begin_wire_up` calls it, and prints the complaint once for the job.
Status load_settings();

// Usable at any time. A variable with a bad value has its default here.
const Settings& settings();

struct Setting {
  const char* name;  // With the BULKHEAD_ prefix.
  const char* default_text;
  const char* meaning;
  // Stores the value, or gives the rest of a sentence that begins with the name.
  std::string (*parse)(std::string_view text, Settings& into);
};

std::span<const Setting> setting_table();

// The environment's text, or the default.
const char* text_in_force(const Setting& setting);

// Reads the present environment afresh. Gives the first complaint, or "".
std::string read_settings(Settings& into);

// Sets this process's core file limit, as far as its hard limit allows.
void apply_core_limit(std::int64_t limit);

// Prints one line for each BULKHEAD_ variable that is not a setting.
void warn_of_unknown_settings();

}  // namespace bulkhead
