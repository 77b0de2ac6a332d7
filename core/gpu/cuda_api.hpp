// The part of CUDA's driver API that the library calls, so that building needs no toolkit. All of
// it is in CUDA 11.1 and later.
#pragma once

#include <dlfcn.h>

#include "core/gpu/driver.hpp"

namespace bulkhead::gpu::cuda {

using Address = unsigned long long;
using StreamHandle = struct OpaqueStream*;

inline constexpr int success = 0;
inline constexpr int out_of_memory = 2;
inline constexpr int needs_newer_driver = 36;
inline constexpr int not_ready = 600;

enum class Attribute : int { context = 1, memory_type = 2, buffer_id = 7, managed = 8, device = 9 };
enum class MemoryType : unsigned { unknown = 0, host = 1, device = 2, unified = 4 };

inline constexpr unsigned stream_follows_default = 0;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned pinned_for_all_contexts = 1;
inline constexpr unsigned enable_peer_access = 1;
inline constexpr int relaxed_capture = 2;
inline constexpr Count longest_pitch = INT32_MAX;

struct IpcHandle {
  decltype(SharedAllocation::handle) bytes;
};

struct Copy2D {
  struct Side {
    std::size_t x = 0;
    std::size_t y = 0;
    MemoryType type = MemoryType::unified;
    const void* host = nullptr;
    Address address = 0;
    void* array = nullptr;
    std::size_t pitch = 0;
  };
  Side from;
  Side to;
  std::size_t width = 0;
  std::size_t rows = 0;
};

template <class... Arguments>
class Function {
 public:
  Function(void* library, const char* name)
      : function_(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))) {}
  int operator()(Arguments... arguments) const {
    return function_ ? function_(arguments...) : needs_newer_driver;
  }

 private:
  int (*function_)(Arguments...);
};

struct Api {
  void* library;
  Function<int, const char**> get_error_name{library, "cuGetErrorName"};
  Function<unsigned, const Attribute*, void**, Address> get_attributes{library,
                                                                       "cuPointerGetAttributes"};
  Function<int*> count_devices{library, "cuDeviceGetCount"};
  Function<int*, int> get_device{library, "cuDeviceGet"};
  Function<int, unsigned*, int*> get_primary_state{library, "cuDevicePrimaryCtxGetState"};
  Function<Context*, int> retain_primary{library, "cuDevicePrimaryCtxRetain"};
  Function<int> release_primary{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<Context> push_context{library, "cuCtxPushCurrent_v2"};
  Function<Context*> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Function<StreamHandle*, unsigned> create_stream{library, "cuStreamCreate"};
  Function<StreamHandle> destroy_stream{library, "cuStreamDestroy_v2"};
  Function<StreamHandle> query_stream{library, "cuStreamQuery"};
  Function<StreamHandle> synchronize_stream{library, "cuStreamSynchronize"};
  Function<StreamHandle, int*> is_capturing{library, "cuStreamIsCapturing"};
  Function<StreamHandle, void (*)(void*), void*> launch_host_function{library, "cuLaunchHostFunc"};
  Function<Event*, unsigned> create_event{library, "cuEventCreate"};
  Function<Event> destroy_event{library, "cuEventDestroy_v2"};
  Function<Event, StreamHandle> record_event{library, "cuEventRecord"};
  Function<Event> query_event{library, "cuEventQuery"};
  Function<Address, Address, std::size_t, StreamHandle> copy{library, "cuMemcpyAsync"};
  Function<const Copy2D*, StreamHandle> copy_2d{library, "cuMemcpy2DAsync_v2"};
  Function<void**, std::size_t, unsigned> allocate_pinned{library, "cuMemHostAlloc"};
  Function<void*> free_pinned{library, "cuMemFreeHost"};
  Function<Address*, std::size_t*, Address> get_range{library, "cuMemGetAddressRange_v2"};
  Function<IpcHandle*, Address> get_ipc_handle{library, "cuIpcGetMemHandle"};
  Function<Address*, IpcHandle, unsigned> open_ipc_handle{library, "cuIpcOpenMemHandle_v2"};
  Function<Address> close_ipc_handle{library, "cuIpcCloseMemHandle"};
};

}  // namespace bulkhead::gpu::cuda
