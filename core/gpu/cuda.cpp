#include "core/gpu/cuda.hpp"

#include <new>

#include "core/gpu/cuda_api.hpp"
#include "core/gpu/errors.hpp"

namespace bulkhead::gpu {
namespace cuda {
namespace {

Status status_of(int result) {
  if (result == success) return {};
  return {result == out_of_memory ? MPI_ERR_NO_MEM : error_code(result)};
}

Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

// The value stays as it is for memory that the driver does not know, and before `cuInit`.
template <class Value>
Value attribute_of(const Api& api, const void* pointer, Attribute attribute) {
  Value value{};
  void* place = &value;
  api.get_attributes(1, &attribute, &place, address_of(pointer));
  return value;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const Api& api, Context context) : api_(api), context_(context) {}

  Status open() {
    const Current current(*this);
    BULKHEAD_TRY(current.status);
    BULKHEAD_TRY(status_of(api_.allocate_pinned(&witness_, 1, 0)));
    witness_id_ = attribute_of<std::uint64_t>(api_, witness_, Attribute::buffer_id);
    for (StreamHandle& stream : streams_) {
      BULKHEAD_TRY(status_of(api_.create_stream(&stream, stream_follows_default)));
    }
    return {};
  }

  ~CudaDevice() override {
    if (!exists()) return;
    synchronize();
    const Current current(*this);
    while (spare_count_ > 0) api_.destroy_event(spare_events_[--spare_count_]);
    for (StreamHandle stream : streams_) {
      if (stream) api_.destroy_stream(stream);
    }
    api_.free_pinned(witness_);
  }

  // A destroyed context's handle may not be used, and may come back as a new one's. But any address
  // may be asked about, and an allocation's id is never reused.
  bool exists() override {
    return witness_ &&
           attribute_of<std::uint64_t>(api_, witness_, Attribute::buffer_id) == witness_id_;
  }

  // Asking the default stream would spoil a graph that the program is capturing.
  bool default_stream_is_idle() override {
    const Current current(*this);
    int capture = 0;
    return current.status.ok() && api_.is_capturing(nullptr, &capture) == success &&
           api_.query_stream(nullptr) == success;
  }

  Status copy(Stream stream, const Copy& copy) override {
    const Current current(*this);
    BULKHEAD_TRY(current.status);
    const auto is_pitch = [&](Count stride) {
      return stride >= copy.width && stride <= longest_pitch;
    };
    const auto side = [](const std::byte* first, Count stride) {
      return Copy2D::Side{.address = address_of(first), .pitch = static_cast<std::size_t>(stride)};
    };
    if (copy.rows > 2 && is_pitch(copy.to_stride) && is_pitch(copy.from_stride)) {
      const Copy2D rectangle{side(copy.from, copy.from_stride), side(copy.to, copy.to_stride),
                             static_cast<std::size_t>(copy.width),
                             static_cast<std::size_t>(copy.rows)};
      // It is refused if its rows lie in several allocations.
      if (api_.copy_2d(&rectangle, handle(stream)) == success) return {};
    }
    for (Count row = 0; row < copy.rows; ++row) {
      BULKHEAD_TRY(status_of(api_.copy(address_of(copy.to) + row * copy.to_stride,
                                       address_of(copy.from) + row * copy.from_stride, copy.width,
                                       handle(stream))));
    }
    return {};
  }

  Result<Event> record(Stream stream) override {
    const Current current(*this);
    BULKHEAD_TRY(current.status);
    Event event = spare_count_ > 0 ? spare_events_[--spare_count_] : nullptr;
    int result = event ? success : api_.create_event(&event, event_without_timing);
    if (result == success) {
      result = api_.record_event(event, handle(stream));
      if (result == success) return event;
      recycle(event);
    }
    api_.synchronize_stream(handle(stream));
    return status_of(result);
  }

  Result<bool> has_passed(Event event) override {
    const Current current(*this);
    BULKHEAD_TRY(current.status);
    const int result = api_.query_event(event);
    if (result == not_ready) return false;
    recycle(event);
    if (result == success) return true;
    synchronize();
    return status_of(result);
  }

  void notify(Stream stream, void (*wake)(void*)) override {
    const Current current(*this);
    if (current.status.ok()) api_.launch_host_function(handle(stream), wake, nullptr);
  }

  void synchronize() override {
    const Current current(*this);
    for (StreamHandle stream : streams_) {
      if (stream && current.status.ok()) api_.synchronize_stream(stream);
    }
  }

  Result<std::byte*> allocate_pinned(Count bytes) override {
    const Current current(*this);
    BULKHEAD_TRY(current.status);
    void* memory = nullptr;
    BULKHEAD_TRY(status_of(api_.allocate_pinned(&memory, bytes, pinned_for_all_contexts)));
    return static_cast<std::byte*>(memory);
  }

  bool share(const std::byte* address, SharedAllocation& shared) override {
    const Current current(*this);
    Address base = 0;
    std::size_t bytes = 0;
    IpcHandle handle{};
    // Managed memory, memory pools and mapped ranges give no handle.
    if (!current.status.ok() || api_.get_range(&base, &bytes, address_of(address)) != success ||
        api_.get_ipc_handle(&handle, base) != success) {
      return false;
    }
    shared = {attribute_of<std::uint64_t>(api_, address, Attribute::buffer_id), base,
              static_cast<Count>(bytes), handle.bytes};
    return true;
  }

  std::byte* map(const SharedAllocation& shared) override {
    const Current current(*this);
    Address mapping = 0;
    const bool mapped = current.status.ok() && api_.open_ipc_handle(&mapping, {shared.handle},
                                                                    enable_peer_access) == success;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return mapped ? reinterpret_cast<std::byte*>(mapping) : nullptr;
  }

  void free_pinned(std::byte* memory) override {
    const Current current(*this);
    if (current.status.ok()) api_.free_pinned(memory);
  }

  void unmap(std::byte* mapping) override {
    const Current current(*this);
    if (current.status.ok()) api_.close_ipc_handle(address_of(mapping));
  }

 private:
  // Makes our context the thread's, for a while. Relaxed capture lets it allocate and wait while
  // the program captures a graph.
  class Current {
   public:
    explicit Current(const CudaDevice& device)
        : status(status_of(device.api_.push_context(device.context_))), api_(device.api_) {
      api_.exchange_capture_mode(&capture_mode_);
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      api_.exchange_capture_mode(&capture_mode_);
      Context popped = nullptr;
      if (status.ok()) api_.pop_context(&popped);
    }

    const Status status;

   private:
    const Api& api_;
    int capture_mode_ = relaxed_capture;
  };

  StreamHandle handle(Stream stream) const { return streams_[static_cast<int>(stream)]; }

  void recycle(Event event) {
    if (spare_count_ == spare_events_.size()) {
      api_.destroy_event(event);
    } else {
      spare_events_[spare_count_++] = event;
    }
  }

  const Api& api_;
  const Context context_;
  void* witness_ = nullptr;
  std::uint64_t witness_id_ = 0;
  StreamHandle streams_[2] = {};
  std::array<Event, 64> spare_events_{};
  std::size_t spare_count_ = 0;
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(void* library) : api_{library} {}

  Memory memory_at(const void* address) override {
    MemoryType type = MemoryType::unknown;
    unsigned is_managed = 0;
    const Attribute wanted[] = {Attribute::memory_type, Attribute::managed};
    void* places[] = {&type, &is_managed};
    api_.get_attributes(2, wanted, places, address_of(address));
    if (is_managed != 0) return Memory::managed;
    if (type == MemoryType::unknown) return Memory::pageable;
    return type == MemoryType::host ? Memory::pinned : Memory::device;
  }

  bool is_pinned(const void* address, Count bytes) override {
    const void* last = static_cast<const std::byte*>(address) + bytes - 1;
    return memory_at(address) == Memory::pinned &&
           attribute_of<std::uint64_t>(api_, address, Attribute::buffer_id) ==
               attribute_of<std::uint64_t>(api_, last, Attribute::buffer_id);
  }

  Result<Context> context_for(const void* address) override {
    if (Context owner = attribute_of<Context>(api_, address, Attribute::context)) return owner;
    // Memory from a pool or a mapped range belongs to a device, and to no context.
    if (is_on_gpu(memory_at(address))) {
      return primary_context(attribute_of<int>(api_, address, Attribute::device), true);
    }
    int count = 0;
    api_.count_devices(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      Result<Context> context = primary_context(ordinal, false);
      if (context && *context) return context;
    }
    return Context{};
  }

  Result<std::unique_ptr<Device>> open(Context context) override {
    std::unique_ptr<CudaDevice> device(new (std::nothrow) CudaDevice(api_, context));
    if (!device) return Status{MPI_ERR_NO_MEM};
    BULKHEAD_TRY(device->open());
    return std::unique_ptr<Device>(std::move(device));
  }

  const char* error_name(int number) override {
    const char* name = nullptr;
    return api_.get_error_name(number, &name) == success ? name : nullptr;
  }

 private:
  // Holds only one that it has had to start, so the program's last release still ends the others.
  Result<Context> primary_context(int ordinal, bool may_start) {
    int device = 0;
    unsigned flags = 0;
    int is_active = 0;
    Context context = nullptr;
    BULKHEAD_TRY(status_of(api_.get_device(&device, ordinal)));
    BULKHEAD_TRY(status_of(api_.get_primary_state(device, &flags, &is_active)));
    if (!is_active && !may_start) return context;
    BULKHEAD_TRY(status_of(api_.retain_primary(&context, device)));
    if (is_active) api_.release_primary(device);
    return context;
  }

  const Api api_;
};

}  // namespace
}  // namespace cuda

Driver& cuda_driver(void* library) {
  static cuda::CudaDriver the_cuda_driver(library);
  return the_cuda_driver;
}

}  // namespace bulkhead::gpu
