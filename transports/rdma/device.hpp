// What a back end gives: it posts, registers and polls. Order, flow control, long messages, stalls
// and goodbyes are the rest of this folder's. Everything runs under the engine lock, and nothing
// throws.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/config/settings.hpp"
#include "transports/network/network_transport.hpp"

namespace bulkhead::rdma {

class Connection;
class Device;

// Who may do what with registered memory.
enum class Use : std::uint8_t { source, source_and_target, remote_read, remote_read_and_write };

// Memory that the device knows, for as long as this exists.
class Registration {
 public:
  Registration() = default;
  Registration(Device& device, void* handle, void* descriptor)
      : device_(&device), handle_(handle), descriptor_(descriptor) {}
  Registration(Registration&& other) noexcept { *this = std::move(other); }
  Registration& operator=(Registration&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Registration();

  explicit operator bool() const { return device_ != nullptr; }
  void* handle() const { return handle_; }
  void* descriptor() const { return descriptor_; }

 private:
  Device* device_ = nullptr;
  void* handle_ = nullptr;
  void* descriptor_ = nullptr;
};

// Opens a peer's registered memory.
struct RemoteKey {
  std::uint64_t address = 0;  // Of its first byte, as the device counts.
  std::uint64_t value = 0;
};

struct Fault {
  const char* text = nullptr;  // Null if there is no fault.
  Loss loss = Loss::unreachable;

  explicit operator bool() const { return text != nullptr; }
};

// Comes from `BufferPool`, with a buffer behind it.
struct Operation : Listed<Operation> {
  // A flush completes once the earlier writes have taken effect at the peer.
  enum class Kind : std::uint8_t { send, read, write, flush };
  enum class State : std::uint8_t { unposted, with_device, done, failed };

  Kind kind = Kind::send;
  bool ends_handshake = false;  // Both ends are connected and idle, and this is the last send.
  std::span<std::byte> bytes;
  void* descriptor = nullptr;  // Of the registration that holds `bytes`.
  RemoteKey remote;
  alignas(16) std::byte scratch[128];  // The back end's.

  // The rest is not for back ends.
  State state = State::unposted;
  Lane lane = Lane::data;
  std::uint8_t size_class = 0;
  bool is_held = false;              // Its owner releases it, and not its completion.
  Connection* connection = nullptr;  // Null once it is abandoned.
  Loan* loan = nullptr;
  std::byte* copy_to = nullptr;  // Where a completed read's bytes belong.
  void* own_descriptor = nullptr;
  Registration user_buffer;  // If `bytes` is not its own buffer.

  std::byte* own_buffer() { return reinterpret_cast<std::byte*>(this + 1); }
};

enum class Posted : std::uint8_t {
  done,
  started,    // `Device::Client::on_completion` follows, unless the peer is lost.
  again,      // Not now: there is no room, or no connection yet.
  no_memory,  // Or no descriptor. That says nothing about the peer.
  unpinned,   // The back end had to pin the bytes by itself, and could not.
  failed,     // The endpoint has its `fault`.
};

enum class Closing : std::uint8_t {
  unopened,  // The handshake did not end.
  departed,  // The peer has said goodbye. What was sent to it should still arrive.
  fenced,    // The peer may yet be alive, and must not reach our memory again.
};

// The way to one peer. Messages may overtake each other, and a peer's death may go unreported.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Called until it gives `done` or `failed`.
  virtual Posted connect(std::span<const std::byte> address) = 0;
  virtual Posted post(Operation& operation) = 0;
  // Once the handshake is over: whether the peer's reads of our memory are safe when it dies.
  virtual bool serves_reads() { return true; }
  // If not, a flush is posted only once the reads and writes before it have completed.
  virtual bool flush_waits() { return true; }
  // Takes what the peer's `pack_key` wrote.
  virtual std::optional<RemoteKey> unpack_key(std::span<const std::byte> packed) = 0;
  virtual void release_key(const RemoteKey& /*key*/) {}
  // True if no operation uses its bytes any more. If false, those that complete no longer do.
  virtual bool close(Closing how) = 0;

  Fault fault;
  Connection* connection = nullptr;
};

class Device {
 public:
  // Its calls come from within `poll`, and may post.
  class Client {
   public:
    virtual void on_message(std::span<const std::byte> message) = 0;
    virtual void on_completion(Operation& operation, Fault fault) = 0;
    // After setting its `fault`.
    virtual void on_fault(Endpoint& endpoint) = 0;

   protected:
    ~Client() = default;
  };

  struct Traits {
    const char* name = "";  // For messages, as are the settings that choose the device.
    const char* settings = "";
    Count eager_limit = 0;   // The longest payload of a message; a multiple of 64.
    Count access_limit = 0;  // The longest read or write; a multiple of 64.
    bool uses_sockets = false;
    // After `Endpoint::close` the peer cannot write to memory that a read was filling. If it can,
    // reads go to buffers of our own.
    bool fences_reads = false;
    // `automatic` is for endpoints that serve reads.
    Choice serves_windows = Choice::off;
    int events = -1;  // A descriptor for `arm`.
  };

  enum class Armed : std::uint8_t { yes, has_work, never };
  static constexpr std::size_t longest_key = 1024;

  virtual ~Device() = default;

  virtual std::span<const std::byte> address() const = 0;
  // May throw.
  virtual std::unique_ptr<Endpoint> make_endpoint() = 0;
  // True if anything happened.
  virtual bool poll() = 0;
  // Makes `traits.events` readable when there is something to poll for.
  virtual Armed arm() = 0;
  // About ten times a second.
  virtual void on_check(Nanoseconds /*now*/) {}
  // After these its library's complaints are to be expected: a peer has died or left, or we leave.
  virtual void on_peer_gone() {}
  virtual void on_leaving() {}

  // Empty if the memory cannot be pinned.
  virtual Registration register_memory(std::span<std::byte> memory, Use use) = 0;
  virtual void deregister(void* handle) = 0;
  // Gives the key's size, or 0.
  virtual std::size_t pack_key(const Registration& registration, const std::byte* first_byte,
                               std::span<std::byte, longest_key> into) = 0;

  Traits traits;
  Client* client = nullptr;
};

inline Registration::~Registration() {
  if (device_) device_->deregister(handle_);
}

}  // namespace bulkhead::rdma
