// The names of communicators.
#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace api {

Status comm_set_name(Communicator& comm, const char* comm_name) {
  copy_string(comm.attach(std::make_unique<CommunicatorName>()).text, MPI_MAX_OBJECT_NAME,
              object_name(comm_name));
  return {};
}

Status comm_get_name(Communicator* comm, char* comm_name, int& resultlen) {
  resultlen = copy_string(comm_name, MPI_MAX_OBJECT_NAME, comm ? comm->name() : "MPI_COMM_NULL");
  return {};
}

}  // namespace api
}  // namespace bulkhead
