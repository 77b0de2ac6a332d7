// The UCX back end: active messages, gets and puts. UCX's own rendezvous is not used.
#include <sys/mman.h>

#include <cstring>

#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "transports/rdma/buffer_pool.hpp"
#include "transports/rdma/transport.hpp"
#include "transports/ucx/endpoint.hpp"
#include "transports/ucx/log.hpp"

namespace bulkhead {
namespace ucx {
namespace {

Status check_start(ucs_status_t status) {
  if (status == UCS_OK) return {};
  return fail(MPI_ERR_OTHER,
              "UCX cannot start: %s. Check UCX_TLS and UCX_NET_DEVICES; UCX_LOG_LEVEL=info "
              "says more.",
              call.ucs_status_string(status));
}

// UCX would try for ever to fill a receive queue that it cannot pin.
Status check_room_for_queues(int interfaces) {
  const std::size_t bytes = interfaces * (std::size_t{3} << 20);
  void* trial = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  if (trial == MAP_FAILED) {
    return fail(MPI_ERR_NO_MEM, "UCX needs to pin at least %zu MiB for its queues.%s", bytes >> 20,
                rdma::locked_memory_limit().data());
  }
  munmap(trial, bytes);
  return {};
}

unsigned protection_for(rdma::Use use) {
  switch (use) {
    case rdma::Use::source:
      return UCP_MEM_MAP_PROT_LOCAL_READ;
    case rdma::Use::remote_read:
      return UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ;
    case rdma::Use::source_and_target:
    case rdma::Use::remote_read_and_write:
      break;
  }
  return UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_READ |
         UCP_MEM_MAP_PROT_REMOTE_WRITE;
}

class UcxDevice final : public rdma::Device {
 public:
  ~UcxDevice() override {
    if (address_) call.ucp_worker_release_address(worker_.handle, address_);
    if (!worker_.may_be_destroyed) return;
    if (worker_.handle) call.ucp_worker_destroy(worker_.handle);
    if (context_) call.ucp_cleanup(context_);
  }

  Status open(bool only_for_rdma) {
    rdma::StartingConditions conditions;
    log_.prepare(conditions);
    // Where the devices do not reach each other, our own TCP is faster, and says so.
    if (only_for_rdma) conditions.prefer("UCX_TLS", "^tcp");
    BULKHEAD_TRY(load_library(conditions));
    log_.start();
    ucp_params_t features{};
    features.field_mask = UCP_PARAM_FIELD_FEATURES;
    features.features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP;
    BULKHEAD_TRY(check_start(
        call.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, nullptr, &context_)));
    const int interfaces = count_uses(context_, {" rc_", " dc_", " ud_", " srd/"});
    const bool has_hardware = interfaces > 0;
    if (has_hardware) BULKHEAD_TRY(check_room_for_queues(interfaces));
    if (only_for_rdma && !has_hardware) {
      return fail(MPI_ERR_OTHER, "UCX finds no RDMA device that it can use.");
    }
    worker_.reads_in_hardware = count_uses(context_, {" rc_", " dc_"}) > 0;
    worker_.has_tcp = count_uses(context_, {" tcp/"}) > 0;
    traits = {.name = "UCX",
              .settings = "UCX_TLS and UCX_NET_DEVICES",
              .eager_limit = Tuning::rdma_eager_to,
              .access_limit = Tuning::rdma_piece_bytes,
              .uses_sockets = !has_hardware,
              .fences_reads = true,
              .serves_windows = serves_windows()};
    BULKHEAD_TRY(open_worker());
    Log::note_started();
    make_heap_for_its_thread();
    return {};
  }

  std::span<const std::byte> address() const override {
    return {reinterpret_cast<const std::byte*>(address_), address_size_};
  }
  std::unique_ptr<rdma::Endpoint> make_endpoint() override {
    return std::make_unique<UcxEndpoint>(worker_);
  }
  bool poll() override { return call.ucp_worker_progress(worker_.handle) != 0; }
  Armed arm() override {
    const ucs_status_t status = call.ucp_worker_arm(worker_.handle);
    return status == UCS_OK ? Armed::yes : status == UCS_ERR_BUSY ? Armed::has_work : Armed::never;
  }
  void on_check(Nanoseconds now) override { Log::on_check(now); }
  void on_peer_gone() override { Log::note_lost_peer(); }
  void on_leaving() override { Log::note_leaving(); }

  rdma::Registration register_memory(std::span<std::byte> memory, rdma::Use use) override {
    // These versions would pin it a second time, having no cache.
    if (use <= rdma::Use::source_and_target && version_is_before(15))
      return {*this, nullptr, nullptr};
    ucp_mem_map_params_t parameters{};
    parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                            UCP_MEM_MAP_PARAM_FIELD_PROT | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    parameters.address = memory.data();
    parameters.length = memory.size();
    parameters.prot = protection_for(use);
    parameters.memory_type = UCS_MEMORY_TYPE_HOST;
    ucp_mem_h handle = nullptr;
    const Log::Silence silence;
    if (call.ucp_mem_map(context_, &parameters, &handle) != UCS_OK) return {};
    return {*this, handle, handle};
  }
  void deregister(void* handle) override {
    if (handle) call.ucp_mem_unmap(context_, static_cast<ucp_mem_h>(handle));
  }
  std::size_t pack_key(const rdma::Registration& registration, const std::byte* first_byte,
                       std::span<std::byte, longest_key> into) override {
    void* packed = nullptr;
    std::size_t size = 0;
    const Log::Silence silence;
    if (call.ucp_rkey_pack(context_, static_cast<ucp_mem_h>(registration.handle()), &packed,
                           &size) != UCS_OK) {
      return 0;
    }
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(first_byte);
    const bool fits = sizeof address + size <= into.size();
    std::memcpy(into.data(), &address, sizeof address);
    if (fits) std::memcpy(&into[sizeof address], packed, size);
    call.ucp_rkey_buffer_release(packed);
    return fits ? sizeof address + size : 0;
  }

 private:
  // Over rc a fenced peer is stopped by the end of its connection. Over dc it is stopped only by
  // the end of its key, which a cached registration outlives.
  Choice serves_windows() const {
    const Choice wish = settings().ucx_remote_memory;
    const bool keys_outlive_links = count_uses(context_, {" dc_"}) > 0 && sees_unmapping();
    return wish == Choice::automatic && keys_outlive_links ? Choice::off : wish;
  }

  Status open_worker() {
    ucp_worker_params_t parameters{};
    parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    BULKHEAD_TRY(check_start(call.ucp_worker_create(context_, &parameters, &worker_.handle)));
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = message_id;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    BULKHEAD_TRY(check_start(call.ucp_worker_set_am_recv_handler(worker_.handle, &handler)));
    BULKHEAD_TRY(check_start(call.ucp_worker_get_efd(worker_.handle, &traits.events)));
    return check_start(call.ucp_worker_get_address(worker_.handle, &address_, &address_size_));
  }

  static ucs_status_t on_message(void* device, const void* /*header*/, std::size_t /*header_size*/,
                                 void* data, std::size_t size, const ucp_am_recv_param_t* about) {
    if (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) return UCS_OK;
    static_cast<UcxDevice*>(device)->client->on_message({static_cast<std::byte*>(data), size});
    return UCS_OK;
  }

  Log log_;
  ucp_context_h context_ = nullptr;
  Worker worker_{*this};
  ucp_address_t* address_ = nullptr;
  std::size_t address_size_ = 0;
};

}  // namespace
}  // namespace ucx

Result<std::unique_ptr<Transport>> open_ucx(const NetworkContext* context) {
  auto device = std::make_unique<ucx::UcxDevice>();
  BULKHEAD_TRY(device->open(context->only_for_rdma));
  return rdma::make_transport(*context, std::move(device));
}

}  // namespace bulkhead
