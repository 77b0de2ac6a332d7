// bulkhead-mpich-abi: what `mpiexec --mpich-abi` does, for other launchers and for none.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tools/front_end.hpp"

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "-";
  if (first.starts_with('-')) {
    const bool asked = first == "--help" || first == "-h";
    std::fputs(
        "Usage: bulkhead-mpich-abi PROGRAM [ARGUMENTS]\n\n"
        "Runs a program that was built for MPICH or Intel MPI on Bulkhead, as in\n"
        "  srun --mpi=pmix bulkhead-mpich-abi ./program\n",
        asked ? stdout : stderr);
    return asked ? 0 : 2;
  }
  const auto variables = bulkhead::front_end_variables([](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  });
  if (variables.empty()) {
    std::fprintf(stderr, "bulkhead-mpich-abi: the libraries are missing from %s.\n",
                 bulkhead::front_end_folder().c_str());
    return 1;
  }
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  execvp(argv[1], argv + 1);
  const int cause = errno;
  std::fprintf(stderr, "bulkhead-mpich-abi: cannot run \"%s\": %s.\n", argv[1],
               std::strerror(cause));
  return cause == ENOENT ? 127 : 126;
}
