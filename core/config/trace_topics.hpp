// The topics of BULKHEAD_TRACE.
#pragma once

#include <array>
#include <cstdint>

namespace bulkhead {

enum class TraceTopic : std::uint8_t {
  startup,
  connection,
  matching,
  rendezvous,
  cancel,
  flow,
  collective,
  rma,
  gpu,
  failure,
  ulfm,
};
inline constexpr auto topic_names =
    std::to_array({"startup", "connection", "matching", "rendezvous", "cancel", "flow",
                   "collective", "rma", "gpu", "failure", "ulfm"});

}  // namespace bulkhead
