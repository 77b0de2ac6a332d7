// The libfabric back end: one reliable datagram endpoint, with untagged sends, reads and writes.
#include <sys/random.h>

#include <algorithm>
#include <cstring>

#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/report/trace.hpp"
#include "transports/ofi/endpoint.hpp"
#include "transports/rdma/buffer_pool.hpp"
#include "transports/rdma/message_header.hpp"
#include "transports/rdma/transport.hpp"

namespace bulkhead {
namespace ofi {
namespace {

constexpr std::size_t message_bytes = Tuning::ofi_eager_to + rdma::BufferPool::headers_bytes;

struct PostedReceive : Context {
  // So that the first payload is aligned.
  static constexpr std::size_t offset = padding_after(sizeof(rdma::MessageHeader));

  PostedReceive* next_unposted = nullptr;
  alignas(wire_alignment) std::byte room[offset + message_bytes];
};

std::uint64_t access_for(rdma::Use use) {
  switch (use) {
    case rdma::Use::source:
      return FI_SEND | FI_WRITE;
    case rdma::Use::source_and_target:
      return FI_SEND | FI_WRITE | FI_RECV | FI_READ;
    case rdma::Use::remote_read:
      return FI_REMOTE_READ;
    case rdma::Use::remote_read_and_write:
      break;
  }
  return FI_REMOTE_READ | FI_REMOTE_WRITE;
}

class OfiDevice final : public rdma::Device {
 public:
  // A registration may be bound to the endpoint, and the receives are in use until that closes.
  ~OfiDevice() override {
    receives_registration_ = {};
    fabric_.endpoint.reset();
  }

  Status open(const NetworkContext& context) {
    rdma::StartingConditions conditions;
    BULKHEAD_TRY(fabric_.library.load(conditions));
    auto provider = choose_provider(fabric_.library, context);
    if (!provider) return provider.status();
    fabric_.provider = std::move(*provider);
    BULKHEAD_TRY(
        check(getrandom(&key_secret_, sizeof key_secret_, 0) < 0 ? -errno : 0, "getrandom"));
    set_traits();
    BULKHEAD_TRY(open_domain());
    BULKHEAD_TRY(open_endpoint());
    if (traits.serves_windows == Choice::automatic && !window_keys_are_uncached()) {
      traits.serves_windows = Choice::off;
    }
    BULKHEAD_TRACE(connection, "libfabric: provider %s, on %s", info().fabric_attr->prov_name,
                   info().domain_attr->name);
    return post_first_receives();
  }

  std::span<const std::byte> address() const override { return fabric_.address; }
  std::unique_ptr<rdma::Endpoint> make_endpoint() override {
    return std::make_unique<OfiEndpoint>(fabric_);
  }

  bool poll() override {
    // Only now, so that the answer to a message has left before its buffer is posted again.
    if (unposted_) post_receives();
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = fi_cq_read(fabric_.completions.get(), entries.data(), entries.size());
    if (count == -FI_EAVAIL) return take_error();
    for (ssize_t index = 0; index < count; ++index) {
      complete(*static_cast<Context*>(entries[index].op_context), entries[index].len, {});
    }
    return count > 0;
  }

  Armed arm() override {
    post_receives();
    if (traits.events < 0 || unposted_) return Armed::never;
    fid* queue = &fabric_.completions->fid;
    const int result = fi_trywait(fabric_.fabric.get(), &queue, 1);
    return result == 0 ? Armed::yes : result == -FI_EAGAIN ? Armed::has_work : Armed::never;
  }

  rdma::Registration register_memory(std::span<std::byte> memory, rdma::Use use) override {
    // `verbs` takes this flag of its own as "not from the cache".
    constexpr std::uint64_t uncached = std::uint64_t{1} << 60;
    const bool is_for_window = use == rdma::Use::remote_read_and_write;
    const std::uint64_t flags =
        is_for_window && fabric_.provider_name().starts_with("verbs") ? uncached : 0;
    fid_mr* opened = nullptr;
    if (fi_mr_reg(fabric_.domain.get(), memory.data(), memory.size(), access_for(use), 0,
                  next_key(), flags, &opened, nullptr) != 0) {
      return {};
    }
    Owned<fid_mr> region(opened);
    if (has_mode(FI_MR_ENDPOINT) &&
        (fi_mr_bind(opened, &fabric_.endpoint->fid, 0) != 0 || fi_mr_enable(opened) != 0)) {
      return {};
    }
    return {*this, region.release(), fi_mr_desc(opened)};
  }
  void deregister(void* handle) override { Closer()(static_cast<fid_mr*>(handle)); }
  std::size_t pack_key(const rdma::Registration& registration, const std::byte* first_byte,
                       std::span<std::byte, longest_key> into) override {
    const rdma::RemoteKey key{
        has_mode(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(first_byte) : 0,
        key_of(registration)};
    std::memcpy(into.data(), &key, sizeof key);
    return key.value == FI_KEY_NOTAVAIL ? 0 : sizeof key;
  }

 private:
  fi_info& info() const { return *fabric_.provider.info; }
  bool has_mode(int mode) const { return (info().domain_attr->mr_mode & mode) != 0; }

  Status check(int result, const char* call) const {
    if (result == 0) return {};
    return fail(MPI_ERR_OTHER,
                "libfabric's provider %s cannot start: %s gives \"%s\". FI_LOG_LEVEL=warn says "
                "more.%s",
                info().fabric_attr->prov_name, call, fabric_.library.fi_strerror(-result),
                fabric_.provider.uses_sockets ? "" : rdma::locked_memory_limit().data());
  }

  void set_traits() {
    const Provider& provider = fabric_.provider;
    const bool fences = provider.fencing != Fencing::none;
    const bool suits_windows = fences && !provider.uses_sockets;
    const Choice wish = settings().ofi_remote_memory;
    const auto longest =
        std::min<std::size_t>(info().ep_attr->max_msg_size, Tuning::rdma_piece_bytes);
    traits = {.name = "libfabric",
              .settings = "FI_PROVIDER and the provider's own settings",
              .eager_limit = Tuning::ofi_eager_to,
              .access_limit = static_cast<Count>(longest / 64 * 64),
              .uses_sockets = provider.uses_sockets,
              .fences_reads = fences,
              .serves_windows = wish == Choice::automatic && !suits_windows ? Choice::off : wish};
  }

  // A provider connects again by itself, so only the end of its key keeps a fenced peer out of a
  // window. A key from a cache is shared, and outlives its registration.
  bool window_keys_are_uncached() {
    std::vector<std::byte> memory(64);
    const rdma::Registration one = register_memory(memory, rdma::Use::remote_read_and_write);
    const rdma::Registration other = register_memory(memory, rdma::Use::remote_read_and_write);
    return one && other && key_of(one) != key_of(other);
  }
  static std::uint64_t key_of(const rdma::Registration& registration) {
    return fi_mr_key(static_cast<fid_mr*>(registration.handle()));
  }

  // Gives `open` the place for its object, which `owner` then takes.
  template <class Object, class Open>
  static int open_into(Owned<Object>& owner, Open open) {
    Object* object = nullptr;
    const int result = open(&object);
    if (result == 0) owner.reset(object);
    return result;
  }

  Status open_domain() {
    BULKHEAD_TRY(check(open_into(fabric_.fabric,
                                 [&](fid_fabric** place) {
                                   return fabric_.library.fi_fabric(info().fabric_attr, place,
                                                                    nullptr);
                                 }),
                       "fi_fabric"));
    BULKHEAD_TRY(check(open_into(fabric_.domain,
                                 [&](fid_domain** place) {
                                   return fi_domain(fabric_.fabric.get(), &info(), place, nullptr);
                                 }),
                       "fi_domain"));
    fi_av_attr addresses{};
    addresses.type = info().domain_attr->av_type;
    BULKHEAD_TRY(check(open_into(fabric_.addresses,
                                 [&](fid_av** place) {
                                   return fi_av_open(fabric_.domain.get(), &addresses, place,
                                                     nullptr);
                                 }),
                       "fi_av_open"));
    // Not every provider has a descriptor to sleep on.
    if (open_completions(FI_WAIT_FD) == 0 &&
        fi_control(&fabric_.completions->fid, FI_GETWAIT, &traits.events) == 0) {
      return {};
    }
    traits.events = -1;
    return check(open_completions(FI_WAIT_NONE), "fi_cq_open");
  }

  int open_completions(fi_wait_obj wait) {
    fi_cq_attr queue{};
    queue.format = FI_CQ_FORMAT_MSG;
    queue.wait_obj = wait;
    return open_into(fabric_.completions, [&](fid_cq** place) {
      return fi_cq_open(fabric_.domain.get(), &queue, place, nullptr);
    });
  }

  Status open_endpoint() {
    BULKHEAD_TRY(check(open_into(fabric_.endpoint,
                                 [&](fid_ep** place) {
                                   return fi_endpoint(fabric_.domain.get(), &info(), place,
                                                      nullptr);
                                 }),
                       "fi_endpoint"));
    fid_ep* const endpoint = fabric_.endpoint.get();
    BULKHEAD_TRY(check(fi_ep_bind(endpoint, &fabric_.addresses->fid, 0), "fi_ep_bind"));
    BULKHEAD_TRY(check(fi_ep_bind(endpoint, &fabric_.completions->fid, FI_TRANSMIT | FI_RECV),
                       "fi_ep_bind"));
    BULKHEAD_TRY(check(fi_enable(endpoint), "fi_enable"));
    alignas(8) std::byte name[longest_address];
    std::size_t size = sizeof name;
    BULKHEAD_TRY(check(fi_getname(&endpoint->fid, name, &size), "fi_getname"));
    const std::string_view provider = fabric_.provider_name();
    const auto head = std::as_bytes(std::span(provider.data(), provider.size() + 1));
    fabric_.address.assign(head.begin(), head.end());
    fabric_.address.insert(fabric_.address.end(), name, name + size);
    return {};
  }

  Status post_first_receives() {
    const std::size_t count = std::min<std::size_t>(Tuning::ofi_receives, info().rx_attr->size);
    receives_.reset(new PostedReceive[count]);
    const std::span receives(receives_.get(), count);
    receives_registration_ =
        register_memory(std::as_writable_bytes(receives), rdma::Use::source_and_target);
    BULKHEAD_TRY(check(receives_registration_ ? 0 : -FI_ENOMEM, "fi_mr_reg"));
    for (PostedReceive& receive : receives)
      receive.next_unposted = std::exchange(unposted_, &receive);
    return check(post_receives(), "fi_recv");
  }

  int post_receives() {
    for (; unposted_; unposted_ = unposted_->next_unposted) {
      const ssize_t result = fi_recv(
          fabric_.endpoint.get(), unposted_->room + PostedReceive::offset, message_bytes,
          receives_registration_.descriptor(), FI_ADDR_UNSPEC, static_cast<Context*>(unposted_));
      if (result != 0) return result == -FI_EAGAIN ? 0 : static_cast<int>(result);
    }
    return 0;
  }

  // A failed receive, or a failed `fi_inject`, does not say whose it was. A ping finds the gap.
  bool take_error() {
    // Room for the longer entry of a newer libfabric.
    struct {
      fi_cq_err_entry entry;
      std::byte later_fields[64];
    } error{};
    if (fi_cq_readerr(fabric_.completions.get(), &error.entry, 0) != 1) return false;
    if (auto* context = static_cast<Context*>(error.entry.op_context)) {
      complete(*context, 0, fabric_.fault_of(std::abs(error.entry.err)));
    }
    return true;
  }

  void complete(Context& context, std::size_t size, rdma::Fault fault) {
    if (context.operation) return client->on_completion(*context.operation, fault);
    auto& receive = static_cast<PostedReceive&>(context);
    if (!fault && size <= message_bytes) {
      client->on_message({receive.room + PostedReceive::offset, size});
    }
    receive.next_unposted = std::exchange(unposted_, &receive);
  }

  // Where we choose the keys, no stranger should guess one.
  std::uint64_t next_key() {
    const std::size_t bytes = info().domain_attr->mr_key_size;
    const std::uint64_t key = proof_of(key_secret_, bytes_of(++keys_made_));
    return key >> (bytes == 0 || bytes >= sizeof key ? 1 : 64 - 8 * bytes);
  }

  std::unique_ptr<PostedReceive[]> receives_;
  Fabric fabric_;
  rdma::Registration receives_registration_;
  PostedReceive* unposted_ = nullptr;
  Key key_secret_{};
  std::uint64_t keys_made_ = 0;
};

}  // namespace
}  // namespace ofi

Result<std::unique_ptr<Transport>> open_ofi(const NetworkContext* context) {
  auto device = std::make_unique<ofi::OfiDevice>();
  BULKHEAD_TRY(device->open(*context));
  return rdma::make_transport(*context, std::move(device));
}

}  // namespace bulkhead
