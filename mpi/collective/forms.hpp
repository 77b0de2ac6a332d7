// The blocking, nonblocking and persistent bodies of a collective, from one function that checks
// its arguments and fills a plan.
#pragma once

#include "collectives/plan.hpp"
#include "mpi/communicator/uniform.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/info.hpp"

namespace bulkhead {

template <class Fill>
Status run_collective(Communicator& comm, Fill fill) {
  return conclude_collective(comm, collective(comm, Form::blocking, nullptr, fill));
}

template <class Fill>
Status request_collective(Communicator& comm, Form form, Ref<Request>& request, Fill fill) {
  if (comm.error_uniformity != ErrorUniformity::collective) {
    return collective(comm, form, &request, fill);
  }
  Ref<Plan> plan;
  const Status status = prepare_collective(comm, form, plan, fill);
  if (!status.ok()) {
    if (form == Form::nonblocking) contribute_failure(comm, status.code, AgreementSeries::uniform);
    return status;
  }
  request = conclude_later(std::move(plan), /*uniform=*/true);
  return {};
}

}  // namespace bulkhead

// `parameters` are those before the communicator, in parentheses. `fill` may use them and `plan`.
#define BULKHEAD_LIST(...) __VA_ARGS__ __VA_OPT__(, )

#define BULKHEAD_REQUEST_FORMS(name, parameters, fill)                                             \
  Status i##name(BULKHEAD_LIST parameters Communicator& comm, Ref<Request>& request) {             \
    return request_collective(comm, Form::nonblocking, request, [&](Plan& plan) { return fill; }); \
  }                                                                                                \
  Status name##_init(BULKHEAD_LIST parameters Communicator& comm, const Info&,                     \
                     Ref<Request>& request) {                                                      \
    return request_collective(comm, Form::persistent, request, [&](Plan& plan) { return fill; });  \
  }

#define BULKHEAD_ALL_FORMS(name, parameters, fill)                 \
  Status name(BULKHEAD_LIST parameters Communicator& comm) {       \
    return run_collective(comm, [&](Plan& plan) { return fill; }); \
  }                                                                \
  BULKHEAD_REQUEST_FORMS(name, parameters, fill)
