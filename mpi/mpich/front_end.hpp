// What the generated entry points need besides the converters.
#pragma once

#include "mpi/mpich/callbacks.hpp"
#include "mpi/mpich/convert.hpp"

namespace bulkhead::mpich {

// The native library's PMPI_ functions. They have this library's names, so they are looked up.
struct NativeCalls {
#define BULKHEAD_CALL(result, name, parameters) result(*name) parameters;
#include "mpich-natives.inc"
#undef BULKHEAD_CALL
};
extern NativeCalls native;

// Prints the cause, raises a native class on MPI_COMM_SELF and gives MPICH's code for it.
[[gnu::cold]] int refuse(int code, const char* call, const char* cause);

// MPICH's programs have less room for it. Gives MPICH's error code.
int give_port_name(const char* call, const char* name, char* place);

bool is_root(int comm, int root);

// The lengths of the arrays of an MPI_Alltoallw, and of its neighbourhood form.
int partner_count(int comm);
int neighbor_count(int comm, bool sending);

// Each converts a result whose meaning depends on other arguments, after a call that succeeded.
void convert_attribute(int keyval, void* attribute_val, int found);
void convert_contents(int datatype, int* integers);

}  // namespace bulkhead::mpich
