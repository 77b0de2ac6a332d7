// Programs that were built for another MPI.
#pragma once

#include "tools/launcher/child.hpp"

namespace bulkhead {

// Makes the program load our MPICH front end, even if it has an RPATH to MPICH.
void use_mpich_front_end(Program& program);

// A hint if the program links to another MPI, and so would run as many jobs of one. Else "".
std::string hint_about_other_mpi(const Program& program);

}  // namespace bulkhead
