#pragma once

#include "transports/rdma/device.hpp"
#include "transports/ucx/library.hpp"

namespace bulkhead::ucx {

inline constexpr unsigned message_id = 0;

class UcxEndpoint;

// What the endpoints of a process share.
struct Worker {
  rdma::Device& device;
  ucp_worker_h handle = nullptr;
  BorrowedList<UcxEndpoint> open{};
  bool reads_in_hardware = false;  // Unless the endpoint uses `tcp`.
  bool has_tcp = false;
  bool may_be_destroyed = true;
};

class UcxEndpoint final : public rdma::Endpoint, public Listed<UcxEndpoint> {
 public:
  explicit UcxEndpoint(Worker& worker) : worker_(worker) {}

  rdma::Posted connect(std::span<const std::byte> address) override;
  rdma::Posted post(rdma::Operation& operation) override;
  bool serves_reads() override;
  std::optional<rdma::RemoteKey> unpack_key(std::span<const std::byte> packed) override;
  void release_key(const rdma::RemoteKey& key) override;
  bool close(rdma::Closing how) override;

 private:
  rdma::Posted create(std::span<const std::byte> address);
  rdma::Posted outcome_of(ucs_status_t status);
  ucs_status_ptr_t hand_over(rdma::Operation& operation, ucp_request_param_t& parameters);
  static void on_failure(void* worker, ucp_ep_h handle, ucs_status_t status);

  Worker& worker_;
  ucp_ep_h handle_ = nullptr;
  ucs_status_ptr_t connecting_ = nullptr;
  unsigned sorts_posted_ = 0;  // A bit for each kind of operation, with a registration and without.
  bool is_connected_ = false;
  bool has_failed_ = false;  // UCX has said so.
};

}  // namespace bulkhead::ucx
