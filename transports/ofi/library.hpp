// libfabric itself, loaded at run time. Most of its calls go through its objects' own tables.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <memory>

#include "core/base/status.hpp"
#include "transports/rdma/starting_conditions.hpp"

namespace bulkhead::ofi {

#define BULKHEAD_OFI_FUNCTIONS(X) \
  X(fi_dupinfo)                   \
  X(fi_fabric)                    \
  X(fi_freeinfo)                  \
  X(fi_getinfo)                   \
  X(fi_strerror)                  \
  X(fi_version)

struct Library {
  // The conditions must last until the endpoint is enabled. May throw.
  Status load(rdma::StartingConditions& conditions);

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BULKHEAD_DECLARE(name) decltype(&::name) name = nullptr;
  BULKHEAD_OFI_FUNCTIONS(BULKHEAD_DECLARE)
#undef BULKHEAD_DECLARE
  // Whether `ofi_rxm` closes a peer's connection when its address is removed.
  bool removal_disconnects = false;
};

using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

struct Closer {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
};
template <class Object>
using Owned = std::unique_ptr<Object, Closer>;

}  // namespace bulkhead::ofi
