// Tells MPI libraries by their names.
#pragma once

#include <algorithm>
#include <string_view>

#include "tools/bare_files.hpp"

namespace bulkhead {

struct FrontEnd {
  const char* name;    // Of its folder in lib, of its flag, and of its command after "bulkhead-".
  const char* suffix;  // Of its libraries.
  const char* serves;
};

inline constexpr FrontEnd mpich_front_end{"mpich-abi", ".so.12", "MPICH or Intel MPI"};
inline constexpr FrontEnd ompi_front_end{"ompi-abi", ".so.40", "Open MPI"};
inline constexpr const FrontEnd* front_ends[] = {&mpich_front_end, &ompi_front_end};

inline constexpr char standard_library[] = "libmpi_abi.so.1";

// Whether a library of this name, in any version, has some MPI's functions for C or Fortran. A
// Fortran program may be linked to the latter alone.
inline bool is_mpi_library(std::string_view name) {
  const std::string_view stem(name.data(), std::min(name.find(".so"), name.size()));
  if (stem == name) return false;
  for (const char* family : {"libmpi_gnu", "libmpi_cray", "libmpi_intel", "libmpi_nvidia",
                             "libmpi_ibm", "libmpi_usempi"}) {
    if (stem.starts_with(family)) return true;
  }
  for (const char* whole : {"libmpi", "libmpich", "libmpi_abi", "libmpifort", "libmpichfort",
                            "libmpi_mpifh", "libmpi_f77", "libmpi_f90"}) {
    if (stem == whole) return true;
  }
  return false;
}

// Whether the file is the standard library of any installation or build folder of Bulkhead.
inline bool is_bulkheads_library(const char* file) {
  BarePath path;
  if (!(path << file).follow_links()) return false;
  const std::size_t folder_length = folder_part(path.view()).size();
  for (const char* neighbour : {"mpich-abi", "mpi/mpich"}) {
    if ((path.cut_to(folder_length) << neighbour).is_readable()) return true;
  }
  return false;
}

}  // namespace bulkhead
