// What a program can ask about the machine and about its own start.
#include "mpi/environment/machine.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/clock.hpp"
#include "core/base/kernel_file.hpp"
#include "core/config/settings.hpp"
#include "core/config/words.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/clients.hpp"

namespace bulkhead {
namespace {

void describe_command(Info& info) {
  char line[MPI_MAX_INFO_VAL];
  const std::size_t length = KernelFile("/proc/self/cmdline").text().copy(line, sizeof line);
  if (length == 0) return;
  char* end = line + length - 1;
  char* command_end = std::find(line, end, '\0');
  std::replace(command_end, end, '\0', ' ');
  info.set("command", {line, command_end});
  if (command_end != end) info.set("argv", {command_end + 1, end});
}

}  // namespace

void describe_start(Info& info) {
  describe_command(info);
  if (utsname system{}; uname(&system) == 0) {
    info.set("host", system.nodename);
    info.set("arch", system.machine);
  }
  if (char directory[MPI_MAX_INFO_VAL]; getcwd(directory, sizeof directory)) {
    info.set("wdir", directory);
  }
  info.set("mpi_memory_alloc_kinds", memory_kinds());
  info.set("mpi_initial_errhandler", split(initial_handler_words, " ")[settings().initial_handler]);
}

namespace api {

double wtime() { return static_cast<double>(monotonic_now()) / second; }

int query_cuda_support() { return gpu::driver_is_installed() ? 1 : 0; }

double wtick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return static_cast<double>(resolution.tv_sec * second + resolution.tv_nsec) / second;
}

Status get_processor_name(char* name, int& resultlen) {
  utsname system{};
  uname(&system);
  resultlen = copy_string(name, MPI_MAX_PROCESSOR_NAME, system.nodename);
  return {};
}

Status get_hw_resource_info(Ref<Info>& hw_info) {
  const BoundTopology machine;
  if (!machine.loaded) {
    return fail(class_of_errno(), "hwloc cannot describe this machine: %s", std::strerror(errno));
  }
  hw_info = make<Info>();
  for (const hwloc_obj_type_t type :
       {HWLOC_OBJ_MACHINE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE,
        HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU}) {
    const int instances = machine.instances_in_binding(type);
    if (instances == 0) continue;
    hw_info->set(std::string("hwloc://") + hwloc_obj_type_string(type),
                 instances == 1 ? "true" : "false");
  }
  return {};
}

}  // namespace api
}  // namespace bulkhead
