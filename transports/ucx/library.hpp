// UCX itself, loaded at run time.
#pragma once

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <ucs/async/async_fwd.h>
extern "C" {
#include <ucs/debug/log_def.h>
}

#include "core/base/status.hpp"
#include "transports/rdma/starting_conditions.hpp"

namespace bulkhead::ucx {

#define BULKHEAD_UCX_FUNCTIONS(X)   \
  X(ucm_set_event_handler)          \
  X(ucm_unset_event_handler)        \
  X(ucp_am_send_nbx)                \
  X(ucp_cleanup)                    \
  X(ucp_context_print_info)         \
  X(ucp_ep_close_nbx)               \
  X(ucp_ep_create)                  \
  X(ucp_ep_flush_nbx)               \
  X(ucp_ep_print_info)              \
  X(ucp_ep_rkey_unpack)             \
  X(ucp_get_version)                \
  X(ucp_get_nbx)                    \
  X(ucp_init_version)               \
  X(ucp_mem_map)                    \
  X(ucp_mem_unmap)                  \
  X(ucp_put_nbx)                    \
  X(ucp_request_check_status)       \
  X(ucp_request_free)               \
  X(ucp_rkey_buffer_release)        \
  X(ucp_rkey_destroy)               \
  X(ucp_rkey_pack)                  \
  X(ucp_worker_arm)                 \
  X(ucp_worker_create)              \
  X(ucp_worker_destroy)             \
  X(ucp_worker_get_address)         \
  X(ucp_worker_get_efd)             \
  X(ucp_worker_progress)            \
  X(ucp_worker_release_address)     \
  X(ucp_worker_set_am_recv_handler) \
  X(ucs_async_remove_handler)       \
  X(ucs_async_set_event_handler)    \
  X(ucs_log_pop_handler)            \
  X(ucs_log_push_handler)           \
  X(ucs_status_string)

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BULKHEAD_DECLARE(name) decltype(&::name) name;
  BULKHEAD_UCX_FUNCTIONS(BULKHEAD_DECLARE)
#undef BULKHEAD_DECLARE
};

// Filled by `load_library`.
extern constinit Functions call;

// The conditions must last until the worker is made. May throw.
Status load_library(rdma::StartingConditions& conditions);

bool version_is_before(unsigned minor);
// Each name is the start of a transport's, with the character that UCX prints before it.
int count_uses(ucp_context_h context, std::initializer_list<const char*> names);
bool uses_one_of(ucp_ep_h endpoint, std::initializer_list<const char*> names);
// Without these events UCX keeps no cache of registrations. They may be turned off, or forbidden.
bool sees_unmapping();
// UCX's own thread accepts connections, also when the program's heap is exhausted.
void make_heap_for_its_thread();

}  // namespace bulkhead::ucx
