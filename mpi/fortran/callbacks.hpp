// Calls a Fortran program's callbacks. Each alias has the name of the C type that it stands in for.
#pragma once

#include "mpi/foreign/trampolines.hpp"
#include "mpi/fortran/convert.hpp"

namespace bulkhead::fortran::callbacks {

template <class C>
void on_error(void (*function)(int*, int*), C* object, int* code) {
  int handle = Handle<C>::out(*object);
  function(&handle, code);
}

template <class Length>
void reduce(void (*function)(void*, void*, Length*, int*), void* in, void* inout, Length* length,
            MPI_Datatype* type) {
  int handle = Handle<MPI_Datatype>::out(*type);
  function(in, inout, length, &handle);
}

// `Value` is INTEGER for the deprecated calls, and otherwise an address-sized one.
template <class Value>
Value value_of(void* pointer) {
  return static_cast<Value>(reinterpret_cast<MPI_Aint>(pointer));
}

template <class C, class Value>
int copy_attribute(void (*function)(int*, int*, Value*, Value*, Value*, int*, int*), C owner,
                   int keyval, void* state, void* value, void* copy, int* flag) {
  int handle = Handle<C>::out(owner);
  Value values[] = {value_of<Value>(state), value_of<Value>(value), 0};
  int code = MPI_SUCCESS;
  function(&handle, &keyval, &values[0], &values[1], &values[2], flag, &code);
  *static_cast<void**>(copy) = attribute_in(values[2]);
  return code;
}

template <class C, class Value>
int delete_attribute(void (*function)(int*, int*, Value*, Value*, int*), C owner, int keyval,
                     void* value, void* state) {
  int handle = Handle<C>::out(owner);
  Value values[] = {value_of<Value>(value), value_of<Value>(state)};
  int code = MPI_SUCCESS;
  function(&handle, &keyval, &values[0], &values[1], &code);
  return code;
}

inline int query_request(void (*function)(void*, void*, int*), void* state, MPI_Status* status) {
  int code = MPI_SUCCESS;
  function(state, status, &code);
  return code;
}

inline int free_request(void (*function)(void*, int*), void* state) {
  int code = MPI_SUCCESS;
  function(state, &code);
  return code;
}

inline int cancel_request(void (*function)(void*, int*, int*), void* state, int complete) {
  int code = MPI_SUCCESS;
  function(state, &complete, &code);
  return code;
}

using foreign::Trampolines;
using Comm_errhandler_function = Trampolines<on_error<MPI_Comm>, 32>;
using Win_errhandler_function = Trampolines<on_error<MPI_Win>, 32>;
using File_errhandler_function = Trampolines<on_error<MPI_File>, 32>;
using Session_errhandler_function = Trampolines<on_error<MPI_Session>, 32>;
using User_function = Trampolines<reduce<int>, 256>;
using User_function_c = Trampolines<reduce<MPI_Count>, 32>;
using Comm_copy_attr_function = Trampolines<copy_attribute<MPI_Comm, MPI_Aint>, 32>;
using Type_copy_attr_function = Trampolines<copy_attribute<MPI_Datatype, MPI_Aint>, 32>;
using Win_copy_attr_function = Trampolines<copy_attribute<MPI_Win, MPI_Aint>, 32>;
using Copy_function = Trampolines<copy_attribute<MPI_Comm, int>, 32>;
using Comm_delete_attr_function = Trampolines<delete_attribute<MPI_Comm, MPI_Aint>, 32>;
using Type_delete_attr_function = Trampolines<delete_attribute<MPI_Datatype, MPI_Aint>, 32>;
using Win_delete_attr_function = Trampolines<delete_attribute<MPI_Win, MPI_Aint>, 32>;
using Delete_function = Trampolines<delete_attribute<MPI_Comm, int>, 32>;
using Grequest_query_function = Trampolines<query_request, 32>;
using Grequest_free_function = Trampolines<free_request, 32>;
using Grequest_cancel_function = Trampolines<cancel_request, 32>;

}  // namespace bulkhead::fortran::callbacks
