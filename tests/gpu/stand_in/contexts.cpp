// The stand-in's two devices with their primary contexts, and the controls that tests use.
#include <cstdio>
#include <cstdlib>

#include "state.hpp"

namespace stand_in {
namespace {

// Plain data, since the library calls the driver from exit handlers too.
thread_local Context* context_stack[8];
thread_local int context_depth = 0;
thread_local int capture_mode = 0;

bool is_device(int device) { return device >= 0 && device < std::ssize(state().contexts); }

void destroy(Call& call, Context& context) {
  await_context(call, context);
  std::erase_if(state().allocations,
                [&](const auto& entry) { return entry.second->context == &context; });
  for (Stream* stream : std::exchange(context.streams, {})) stream->is_destroyed = true;
  for (const Event* event : std::exchange(context.events, {})) delete event;
  context.is_active = false;
  context.sticky_error = success;
}

}  // namespace

thread_local bool is_in_host_function = false;

State& state() {
  static auto* const only = new State;
  return *only;
}

void forbid(const char* call, const char* what) {
  std::fprintf(stderr, "check failed in the driver's stand-in: %s %s\n", call, what);
  std::abort();
}

Call::Call(const char* name, Needs needs) : name(name), lock(state().mutex) {
  if (is_in_host_function) forbid(name, "from a stream's host function");
  ++state().calls[name];
  if (needs != nothing && !state().is_initialized) {
    error = not_initialized;
    return;
  }
  if (needs == context) {
    if (context_depth == 0) forbid(name, "with no current context");
    current_ = context_stack[context_depth - 1];
    if (!current_->is_active) forbid(name, "in a context that has been destroyed");
    error = current_->sticky_error;
  }
  const auto planned = state().failures.find(name);
  if (planned != state().failures.end() && planned->second.calls_to_pass-- == 0) {
    error = planned->second.result;
    state().failures.erase(planned);
  }
}

Stream& Call::stream(void* handle) const {
  if (!handle) return current_->default_stream;
  auto* stream = static_cast<Stream*>(handle);
  if (!current_->streams.contains(stream)) forbid(name, "with no stream of the current context");
  return *stream;
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int cuInit(unsigned /*flags*/) {
  BEGIN_CALL(nothing);
  state().is_initialized = true;
  for (int device = 0; is_device(device); ++device) {
    Context& context = state().contexts[device];
    context.device = device;
    context.default_stream.context = &context;
  }
  return success;
}

int cuGetErrorName(int error, const char** name) {
  *name = error == invalid_value     ? "CUDA_ERROR_INVALID_VALUE"
          : error == illegal_address ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                     : nullptr;
  return *name ? success : invalid_value;
}

int cuDeviceGetCount(int* count) {
  BEGIN_CALL(driver);
  *count = static_cast<int>(std::size(state().contexts));
  return success;
}

int cuDeviceGet(int* device, int ordinal) {
  BEGIN_CALL(driver);
  *device = ordinal;
  return is_device(ordinal) ? success : invalid_device;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  BEGIN_CALL(driver);
  if (!is_device(device)) return invalid_device;
  *flags = 0;
  *is_active = state().contexts[device].is_active;
  return success;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  BEGIN_CALL(driver);
  if (!is_device(device)) return invalid_device;
  *context = &state().contexts[device];
  ++(*context)->retains;
  (*context)->is_active = true;
  return success;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  BEGIN_CALL(driver);
  if (!is_device(device)) return invalid_device;
  Context& context = state().contexts[device];
  if (context.retains == 0) forbid(call.name, "of a context that was not retained");
  if (--context.retains == 0) destroy(call, context);
  return success;
}

int cuDevicePrimaryCtxReset_v2(int device) {
  BEGIN_CALL(driver);
  if (!is_device(device)) return invalid_device;
  destroy(call, state().contexts[device]);
  return success;
}

int cuCtxPushCurrent_v2(Context* context) {
  BEGIN_CALL(driver);
  if (!context || !context->is_active) forbid(call.name, "of a context that has been destroyed");
  if (context_depth == std::ssize(context_stack)) forbid(call.name, "without a pop, many times");
  context_stack[context_depth++] = context;
  return success;
}

int cuCtxPopCurrent_v2(Context** context) {
  BEGIN_CALL(driver);
  if (context_depth == 0) forbid(call.name, "with no current context");
  *context = context_stack[--context_depth];
  return success;
}

int cuCtxGetCurrent(Context** context) {
  BEGIN_CALL(driver);
  *context = context_depth > 0 ? context_stack[context_depth - 1] : nullptr;
  return success;
}

int cuCtxSynchronize() {
  BEGIN_CALL(context);
  await_context(call, call.current());
  return call.current().sticky_error;
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return success;
}

// The stand-in knows one kernel, which writes to address 0.
int cuModuleLoadData(void** module, const void* image) {
  BEGIN_CALL(context);
  *module = const_cast<void*>(image);
  return success;
}

int cuModuleGetFunction(void** function, void* module, const char* /*name*/) {
  BEGIN_CALL(context);
  *function = module;
  return success;
}

int cuLaunchKernel(void* /*function*/, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, void* stream, void**, void**) {
  BEGIN_CALL(context);
  const auto fault = [&context = call.current()] {
    const Lock lock(state().mutex);
    context.sticky_error = illegal_address;
  };
  enqueue(call.stream(stream), {fault, {}, {}});
  return success;
}

// Makes one later call of that name give `result`.
void stand_in_fail(const char* name, int calls_to_pass, int result) {
  const Lock lock(state().mutex);
  state().failures[name] = {calls_to_pass, result};
}

long stand_in_calls(const char* name) {
  const Lock lock(state().mutex);
  return state().calls[name];
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
