#include "core/gpu/discovery.hpp"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstring>
#include <utility>

#include "core/gpu/cuda.hpp"

namespace bulkhead::gpu {
namespace {

constexpr const void* never_null = &never_null;

unsigned long long libraries_added() {
  unsigned long long added = 0;
  const auto read_count = [](dl_phdr_info* library, std::size_t, void* count) {
    *static_cast<unsigned long long*>(count) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_count, &added);
  return added;
}

// False if there are none.
bool search_new_libraries() {
  const unsigned long long added = libraries_added();
  if (added == discovery.libraries_searched.load()) return false;
  if (void* library = dlopen(cuda_library, RTLD_NOW | RTLD_NOLOAD)) {
    discovery.driver.store(&cuda_driver(library), std::memory_order_release);
  }
  dlerror();  // Or the program's next call of it would get our complaint.
  discovery.libraries_searched.store(added);
  return true;
}

// Null if it cannot be loaded. Each call with a buffer then asks the loader for its count.
link_map* load_marker() {
  Dl_info own{};
  link_map* entry = nullptr;
  dladdr1(&never_null, &own, reinterpret_cast<void**>(&entry), RTLD_DL_LINKMAP);
  // The origin is absolute, whereas the name may be relative to an earlier working directory.
  char path[PATH_MAX + sizeof BULKHEAD_MARKER] = "";
  dlinfo(entry, RTLD_DI_ORIGIN, path);
  std::memcpy(path + std::strlen(path), "/" BULKHEAD_MARKER, sizeof BULKHEAD_MARKER + 1);
  discovery.marker = dlopen(path, RTLD_NOW);
  if (discovery.marker && dlinfo(discovery.marker, RTLD_DI_LINKMAP, &entry) == 0) return entry;
  dlerror();
  return nullptr;
}

void move_marker() {
  if (discovery.marker) dlclose(std::exchange(discovery.marker, nullptr));
  link_map* const marker = load_marker();
  search_new_libraries();  // Another thread may have loaded the driver ahead of the marker.
  if (!marker || driver()) return;
  discovery.successor.store(reinterpret_cast<const void* const*>(&marker->l_next));
}

}  // namespace

constinit Discovery discovery{&never_null};

bool take_marker() {
  if (discovery.is_marker_fixed || discovery.is_marker_taken.exchange(true)) return false;
  discovery.successor.store(&never_null, std::memory_order_relaxed);
  return true;
}

void find_driver(bool has_marker) {
  const bool has_news = search_new_libraries();
  if (!has_marker) return;
  if (!driver() && (has_news || discovery.marker)) move_marker();
  discovery.is_marker_taken.store(false);
}

bool driver_is_installed() {
  if (driver()) return true;
  dlerror();
  // For a library that is there but not loaded, this gives null and no error.
  void* library = dlopen(cuda_library, RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library || !dlerror();
}

}  // namespace bulkhead::gpu
