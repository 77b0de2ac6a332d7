// The names of communicators.
#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace api {

Status comm_set_name(Communicator& comm, const char* comm_name) {
  std::string_view text = comm_name;
  while (text.ends_with(' ')) text.remove_suffix(1);
  copy_string(comm.attach(std::make_unique<CommunicatorName>()).text, MPI_MAX_OBJECT_NAME, text);
  return {};
}

Status comm_get_name(Communicator* comm, char* comm_name, int& resultlen) {
  resultlen = copy_string(comm_name, MPI_MAX_OBJECT_NAME, comm ? comm->name() : "MPI_COMM_NULL");
  return {};
}

}  // namespace api
}  // namespace bulkhead
