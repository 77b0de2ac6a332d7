// UCX wires up two endpoints by a request and a reply. If its peer dies while one of those is
// queued, UCX 1.13 fails an assertion as it gives the endpoint up. Over `tcp` the wire-up waits for
// the first message that needs it, so we ask for it when both ends are idle. Over `rc` it begins at
// once, so an endpoint that has not opened is never closed.
#include "transports/ucx/endpoint.hpp"

#include <sched.h>

#include <bit>
#include <cstring>
#include <new>

#include "transports/ucx/log.hpp"

namespace bulkhead::ucx {
namespace {

using rdma::Operation;
using rdma::Posted;

rdma::Fault fault_of(ucs_status_t status) {
  if (status == UCS_OK) return {};
  return {call.ucs_status_string(status),
          status == UCS_ERR_CONNECTION_RESET ? Loss::closed : Loss::unreachable};
}

ucs_status_ptr_t close_at_once(ucp_ep_h handle) {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  return call.ucp_ep_close_nbx(handle, &parameters);
}

// Given one, UCX would not send even the shortest message inline.
bool gives_registration(const Operation& operation) {
  constexpr std::size_t longest_inline = 256;
  return operation.descriptor && operation.bytes.size() > longest_inline;
}

struct Scratch {
  rdma::Device::Client* client;
};

void on_completion(void* request, ucs_status_t status, void* argument) {
  call.ucp_request_free(request);
  auto& operation = *static_cast<Operation*>(argument);
  reinterpret_cast<Scratch*>(operation.scratch)->client->on_completion(operation, fault_of(status));
}

}  // namespace

Posted UcxEndpoint::outcome_of(ucs_status_t status) {
  if (status == UCS_OK) return Posted::done;
  if (status == UCS_ERR_NO_MEMORY || status == UCS_ERR_NO_RESOURCE) return Posted::no_memory;
  if (!fault) fault = fault_of(status);
  return Posted::failed;
}

Posted UcxEndpoint::create(std::span<const std::byte> address) {
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                          UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {on_failure, &worker_};
  const ucs_status_t status = call.ucp_ep_create(worker_.handle, &parameters, &handle_);
  if (status == UCS_OK) {
    worker_.open.push_back(*this);
  } else {
    handle_ = nullptr;
  }
  return outcome_of(status);
}

Posted UcxEndpoint::connect(std::span<const std::byte> address) {
  if (is_connected_) return Posted::done;
  if (!handle_) {
    if (const Posted created = create(address); created != Posted::done) return created;
  }
  const ucp_request_param_t none{};
  if (!connecting_) connecting_ = call.ucp_ep_flush_nbx(handle_, &none);
  const bool is_request = UCS_PTR_IS_PTR(connecting_);
  const ucs_status_t status =
      is_request ? call.ucp_request_check_status(connecting_) : UCS_PTR_RAW_STATUS(connecting_);
  if (status == UCS_INPROGRESS) return Posted::again;
  if (is_request) call.ucp_request_free(connecting_);
  connecting_ = nullptr;
  is_connected_ = status == UCS_OK;
  return outcome_of(status);
}

ucs_status_ptr_t UcxEndpoint::hand_over(Operation& operation, ucp_request_param_t& parameters) {
  if (operation.kind == Operation::Kind::flush) return call.ucp_ep_flush_nbx(handle_, &parameters);
  std::byte* const bytes = operation.bytes.data();
  const std::size_t size = operation.bytes.size();
  if (gives_registration(operation)) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    parameters.memh = static_cast<ucp_mem_h>(operation.descriptor);
  }
  if (operation.kind == Operation::Kind::send) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
    if (operation.ends_handshake) parameters.flags |= UCP_AM_SEND_FLAG_REPLY;
    return call.ucp_am_send_nbx(handle_, message_id, nullptr, 0, bytes, size, &parameters);
  }
  const auto key = std::bit_cast<ucp_rkey_h>(operation.remote.value);
  return operation.kind == Operation::Kind::read
             ? call.ucp_get_nbx(handle_, bytes, size, operation.remote.address, key, &parameters)
             : call.ucp_put_nbx(handle_, bytes, size, operation.remote.address, key, &parameters);
}

Posted UcxEndpoint::post(Operation& operation) {
  ::new (operation.scratch) Scratch{worker_.device.client};
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.user_data = &operation;
  parameters.cb.send = on_completion;
  std::optional<Log::Silence> silence;
  if (operation.kind != Operation::Kind::send) silence.emplace();
  // At the first operation of a sort UCX chooses a protocol, for which it may open a socket.
  const unsigned sort =
      1U << (2 * static_cast<int>(operation.kind) + gives_registration(operation));
  std::optional<StandardStreamsGuard> guard;
  if ((std::exchange(sorts_posted_, sorts_posted_ | sort) & sort) == 0) guard.emplace();
  ucs_status_ptr_t request = hand_over(operation, parameters);
  if (UCS_PTR_IS_PTR(request)) return Posted::started;
  // Before 1.16 UCX ignores our registration, and this is how its own fails.
  const ucs_status_t status = UCS_PTR_RAW_STATUS(request);
  if (status == UCS_ERR_IO_ERROR && worker_.reads_in_hardware) return Posted::unpinned;
  return outcome_of(status);
}

// Elsewhere UCX answers a read with messages, and aborts if the reader dies meanwhile.
bool UcxEndpoint::serves_reads() {
  return worker_.reads_in_hardware && (!worker_.has_tcp || uses_one_of(handle_, {":rc_", ":dc_"}));
}

// The address comes first.
std::optional<rdma::RemoteKey> UcxEndpoint::unpack_key(std::span<const std::byte> packed) {
  rdma::RemoteKey key;
  ucp_rkey_h handle = nullptr;
  const ucs_status_t status =
      packed.size() <= sizeof key.address
          ? UCS_ERR_INVALID_PARAM
          : call.ucp_ep_rkey_unpack(handle_, &packed[sizeof key.address], &handle);
  if (outcome_of(status) != Posted::done) return std::nullopt;
  std::memcpy(&key.address, packed.data(), sizeof key.address);
  key.value = std::bit_cast<std::uint64_t>(handle);
  return key;
}

void UcxEndpoint::release_key(const rdma::RemoteKey& key) {
  call.ucp_rkey_destroy(std::bit_cast<ucp_rkey_h>(key.value));
}

bool UcxEndpoint::close(rdma::Closing how) {
  unlink();
  if (connecting_) call.ucp_request_free(std::exchange(connecting_, nullptr));
  ucp_ep_h handle = std::exchange(handle_, nullptr);
  if (!handle) return true;
  // One that stays holds none of the program's memory. It is closed if UCX sees it fail.
  if (how != rdma::Closing::fenced && !has_failed_) {
    if (how == rdma::Closing::unopened && version_is_before(14)) worker_.may_be_destroyed = false;
    return false;
  }
  ucs_status_ptr_t request = close_at_once(handle);
  if (!UCS_PTR_IS_PTR(request)) return false;
  const Nanoseconds deadline = monotonic_now() + second;
  while (call.ucp_request_check_status(request) == UCS_INPROGRESS && monotonic_now() < deadline) {
    if (call.ucp_worker_progress(worker_.handle) == 0) sched_yield();
  }
  call.ucp_request_free(request);
  return false;
}

void UcxEndpoint::on_failure(void* worker, ucp_ep_h handle, ucs_status_t status) {
  Worker& own = *static_cast<Worker*>(worker);
  for (UcxEndpoint& endpoint : own.open) {
    if (endpoint.handle_ != handle) continue;
    endpoint.has_failed_ = true;
    if (!endpoint.fault) endpoint.fault = fault_of(status);
    return own.device.client->on_fault(endpoint);
  }
  Log::note_lost_peer();
  ucs_status_ptr_t request = close_at_once(handle);
  if (UCS_PTR_IS_PTR(request)) call.ucp_request_free(request);
}

}  // namespace bulkhead::ucx
