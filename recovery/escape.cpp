#include "recovery/escape.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <string_view>

#include "core/base/elf_file.hpp"
#include "recovery/exception_table.hpp"

namespace bulkhead::kit {
namespace {

constexpr std::uint64_t exception_class = 0x42554c4b'52435659;  // "BULKRCVY"

// It counts regions of one thread too, whose runtime must not be unwound either.
int openmp_level() {
  const auto get_level = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_level"));
  return get_level ? get_level() : 0;
}

const link_map* file_at(const void* address) {
  Dl_info info{};
  void* file = nullptr;
  return dladdr1(address, &info, &file, RTLD_DL_LINKMAP) ? static_cast<link_map*>(file) : nullptr;
}

bool is_built_by_clang(const link_map& file) {
  const std::vector<char> comment =
      ElfFile(*file.l_name ? file.l_name : "/proc/self/exe").section(".comment");
  return std::string_view(comment.data(), comment.size()).find("clang") != std::string_view::npos;
}

// From the MPI call outwards there must be the library's frames, the program's, and `call`.
class StackWalk {
 public:
  StackWalk(std::uintptr_t last_frame, Escape::ClangCatchAll doubtful)
      : last_frame_(last_frame), doubtful_(doubtful) {}

  bool finds_way() {
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* self) {
          return static_cast<StackWalk*>(self)->goes_on(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
        },
        this);
    return has_arrived_;
  }

 private:
  bool goes_on(_Unwind_Context* frame) {
    if (_Unwind_GetCFA(frame) > last_frame_) {
      has_arrived_ = is_back_in_library_;
      return false;
    }
    int is_in_signal_frame = 0;
    const std::uintptr_t call = _Unwind_GetIPInfo(frame, &is_in_signal_frame) - 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const link_map* file = file_at(reinterpret_cast<const void*>(call));
    if (!file || is_in_signal_frame) return false;
    if (file == library_) {
      is_back_in_library_ = has_met_program_;
      return true;
    }
    if (is_back_in_library_) return false;  // The call came from a callback.
    has_met_program_ = true;
    const Passage passage =
        passage_at(_Unwind_GetLanguageSpecificData(frame), call - _Unwind_GetRegionStart(frame));
    if (passage != Passage::through_catch_all) return passage == Passage::open;
    return doubtful_ == Escape::ClangCatchAll::passes || !is_built_by_clang(*file);
  }

  const link_map* const library_ = file_at(&exception_class);
  const std::uintptr_t last_frame_;
  const Escape::ClangCatchAll doubtful_;
  bool has_met_program_ = false;
  bool is_back_in_library_ = false;
  bool has_arrived_ = false;
};

}  // namespace

// A foreign exception has no object, so the handler's reference is null.
__attribute__((no_sanitize("null"))) std::optional<int> Escape::call(
    MPIX_Recovery_function* function, void* state) {
  openmp_level_ = openmp_level();
  exception_.is_in_flight = false;
  frame_ = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::optional<int> result;
  try {
    result = function(state);
  } catch (abi::__foreign_exception&) {
    if (!exception_.is_in_flight) throw;
  }
  frame_ = 0;
  return result;
}

bool Escape::is_possible(ClangCatchAll doubtful) const {
  return pthread_equal(pthread_self(), thread_) && frame_ != 0 && !exception_.is_in_flight &&
         openmp_level() <= openmp_level_ && StackWalk(frame_, doubtful).finds_way();
}

void Escape::leave() {
  exception_ = {};
  exception_.header.exception_class = exception_class;
  // Also when the program swallows it. The next call that fails then throws again.
  exception_.header.exception_cleanup = [](_Unwind_Reason_Code, _Unwind_Exception* header) {
    reinterpret_cast<Exception*>(header)->is_in_flight = false;
  };
  exception_.is_in_flight = true;
  _Unwind_RaiseException(&exception_.header);
  exception_.is_in_flight = false;
}

}  // namespace bulkhead::kit
