/* GPU memory for tests, through the driver or its stand-in. Like the CUDA runtime, it loads the
 * driver at first use. It leaves no context current, so the library must find its own. */
#ifndef BULKHEAD_TESTS_GPU_H
#define BULKHEAD_TESTS_GPU_H

#include <dlfcn.h>

#include "../check.h"

/* The driver's addresses are 64-bit integers, which are passed as pointers are. */
static inline void* driver_function(const char* name) {
  static __thread void* library;
  if (!library) library = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(library);
  return dlsym(library, name);
}
#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))driver_function(name))

static inline int is_stand_in(void) { return driver_function("stand_in_fail") != NULL; }

static inline int gpu_count(void) {
  static __thread int count;
  if (count > 0) return count;
  OK(DRIVER("cuInit", unsigned)(0));
  OK(DRIVER("cuDeviceGetCount", int*)(&count));
  return count;
}

/* Makes a device's primary context current until `leave_gpu`. */
static inline void enter_gpu(int device) {
  void* context = NULL;
  OK(DRIVER("cuDevicePrimaryCtxRetain", void**, int)(&context, device % gpu_count()));
  OK(DRIVER("cuCtxPushCurrent_v2", void*)(context));
}

static inline void leave_gpu(void) {
  void* context = NULL;
  OK(DRIVER("cuCtxPopCurrent_v2", void**)(&context));
}

enum memory_kind { DEVICE, POOL, MANAGED, PINNED, PAGEABLE, MEMORY_KINDS };

struct buffer {
  char* bytes;
  enum memory_kind kind;
  int device;
};

static inline struct buffer buffer_make(enum memory_kind kind, int device, size_t size) {
  struct buffer made = {NULL, kind, device};
  if (kind == PAGEABLE) {
    made.bytes = (char*)malloc(size);
    return made;
  }
  enter_gpu(device);
  if (kind == DEVICE) OK(DRIVER("cuMemAlloc_v2", char**, size_t)(&made.bytes, size));
  if (kind == POOL) OK(DRIVER("cuMemAllocAsync", char**, size_t, void*)(&made.bytes, size, NULL));
  if (kind == MANAGED)
    OK(DRIVER("cuMemAllocManaged", char**, size_t, unsigned)(&made.bytes, size, 1));
  if (kind == PINNED) OK(DRIVER("cuMemHostAlloc", char**, size_t, unsigned)(&made.bytes, size, 1));
  leave_gpu();
  return made;
}

/* The stand-in ends the process if one of the library's copies has yet to touch it. */
static inline void buffer_free(struct buffer buffer) {
  if (buffer.kind == PAGEABLE) {
    free(buffer.bytes);
    return;
  }
  enter_gpu(buffer.device);
  OK(DRIVER(buffer.kind == PINNED ? "cuMemFreeHost" : "cuMemFree_v2", char*)(buffer.bytes));
  leave_gpu();
}

/* As with cudaMemcpy, the bytes may still be on their way to a GPU, in the default stream. */
static inline void buffer_put(struct buffer buffer, const void* from, size_t size) {
  if (buffer.kind >= PINNED) {
    memcpy(buffer.bytes, from, size);
    return;
  }
  enter_gpu(buffer.device);
  OK(DRIVER("cuMemcpyAsync", void*, const void*, size_t, void*)(buffer.bytes, from, size, NULL));
  leave_gpu();
}

/* In a stream that follows no other, so that a copy which the library left running would show. */
static inline void buffer_get(struct buffer buffer, void* to, size_t size) {
  static __thread void* streams[16];
  const unsigned follows_nothing = 1;
  if (buffer.kind >= PINNED) {
    memcpy(to, buffer.bytes, size);
    return;
  }
  void** stream = &streams[buffer.device % gpu_count() % 16];
  enter_gpu(buffer.device);
  if (!*stream) OK(DRIVER("cuStreamCreate", void**, unsigned)(stream, follows_nothing));
  OK(DRIVER("cuMemcpyAsync", void*, const void*, size_t, void*)(to, buffer.bytes, size, *stream));
  OK(DRIVER("cuStreamSynchronize", void*)(*stream));
  leave_gpu();
}

static inline void await_default_stream(int device) {
  enter_gpu(device);
  OK(DRIVER("cuStreamSynchronize", void*)(NULL));
  leave_gpu();
}

#endif
