// The last steps of every constructor.
#pragma once

#include "core/engine/communicator.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/info.hpp"

namespace bulkhead {

using NewCommunicator = HandlesOut<Communicator>;

// What a new communicator gets, beyond its groups. All parts are optional.
struct Outfit {
  ErrorHandler* handler = nullptr;
  const Info* hints = nullptr;
  Communicator* original = nullptr;  // For its topology and attributes.
};

// Also makes room for its handle. After a failure it is revoked, since other members may have it.
Status fit_out(Communicator& made, const Outfit& outfit);

// Fits it out, agrees over `parent` if that asks for one outcome, and gives the user the handle.
// `parent` is null if not all of its members call.
Status finish_constructor(Communicator* parent, Result<Ref<Communicator>> made,
                          NewCommunicator handle, const Outfit& outfit = {});

Status check_intra(const Communicator& comm, const char* name);
Status check_inter(const Communicator& comm, const char* name);
Status check_string_tag(const char* tag);

}  // namespace bulkhead
