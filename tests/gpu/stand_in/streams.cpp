// The stand-in's streams, events and copies.
#include <csignal>
#include <cstring>
#include <random>

#include "state.hpp"

namespace stand_in {
namespace {

void work_through(Stream& stream) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  const char* seed = std::getenv("TEST_SEED");
  std::minstd_rand random(seed ? std::strtoul(seed, nullptr, 10) : 1);
  const auto is_ready = [&] {
    if (stream.queue.empty()) return stream.is_destroyed;
    return std::ranges::all_of(stream.queue.front().after,
                               [](const auto& other) { return other.first->done >= other.second; });
  };
  for (Lock lock(state().mutex);;) {
    stream.changed.wait(lock, is_ready);
    if (stream.queue.empty()) return;
    const Stream::Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    if (work.run && stream.context->sticky_error == success) {
      lock.unlock();
      if (random() % 16 == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 200));
      work.run();
      lock.lock();
    }
    for (const auto& allocation : work.touched) {
      if (&stream != &stream.context->default_stream) --allocation->copies_pending;
    }
    ++stream.done;
    state().changed.notify_all();
    stream.context->default_stream.changed.notify_one();
    for (Stream* other : stream.context->streams) {
      if (!other->queue.empty()) other->changed.notify_one();
    }
  }
}

// What new work in the stream has to wait for.
std::vector<std::pair<Stream*, std::uint64_t>> earlier_work(Stream& stream) {
  std::vector<std::pair<Stream*, std::uint64_t>> found;
  const auto add = [&](Stream& other) {
    if (other.done < other.queued) found.emplace_back(&other, other.queued);
  };
  Context& context = *stream.context;
  if (stream.follows_default) add(context.default_stream);
  for (Stream* other : context.streams) {
    if (&stream == &context.default_stream && other->follows_default) add(*other);
  }
  return found;
}

Event& event_of(const Call& call, void* handle) {
  auto* event = static_cast<Event*>(handle);
  if (!call.current().events.contains(event)) forbid(call.name, "with no event of this context");
  return *event;
}

struct Side {
  Address address;
  std::size_t pitch;
};

// False if the rows leave their allocation.
bool resolve(Side side, std::size_t span, Stream::Work& work, std::byte*& first,
             bool& is_pageable) {
  const std::shared_ptr<Allocation> allocation = allocation_at(side.address);
  is_pageable = !allocation;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  first = reinterpret_cast<std::byte*>(side.address);
  if (!allocation) return !allocation_at(side.address + span - 1);
  first = allocation->storage + (side.address - allocation->address);
  work.touched.push_back(allocation);
  return side.address + span <= allocation->address + allocation->bytes;
}

int copy_rows(Call& call, Side to, Side from, std::size_t width, std::size_t rows, void* handle) {
  Stream& stream = call.stream(handle);
  if (width == 0 || rows == 0) return success;
  Stream::Work work;
  std::byte* target = nullptr;
  std::byte* source = nullptr;
  bool to_pageable = false;
  bool from_pageable = false;
  if (!resolve(to, (rows - 1) * to.pitch + width, work, target, to_pageable) ||
      !resolve(from, (rows - 1) * from.pitch + width, work, source, from_pageable)) {
    return invalid_value;
  }
  // From pageable memory the call returns once the bytes are staged, before they have arrived.
  std::shared_ptr<std::vector<std::byte>> staged;
  if (from_pageable && rows == 1) {
    staged = std::make_shared<std::vector<std::byte>>(source, source + width);
    source = staged->data();
  }
  work.run = [=] {
    static_cast<void>(staged);
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(target + row * to.pitch, source + row * from.pitch, width);
    }
  };
  const std::uint64_t position = enqueue(stream, std::move(work));
  if (to_pageable || (from_pageable && !staged)) await(call, stream, position);
  return success;
}

struct Copy2D {
  struct Place {
    std::size_t x, y;
    unsigned memory_type;
    const void* host;
    Address device;
    void* array;
    std::size_t pitch;
  } from, to;
  std::size_t width, rows;
};

}  // namespace

std::uint64_t enqueue(Stream& stream, Stream::Work work) {
  work.after = earlier_work(stream);
  for (const auto& allocation : work.touched) {
    if (&stream != &stream.context->default_stream) ++allocation->copies_pending;
  }
  stream.queue.push_back(std::move(work));
  if (!std::exchange(stream.has_thread, true)) std::thread(work_through, std::ref(stream)).detach();
  stream.changed.notify_one();
  return ++stream.queued;
}

void await(Call& call, Stream& stream, std::uint64_t position) {
  state().changed.wait(call.lock, [&] { return stream.done >= position; });
}

void await_context(Call& call, Context& context) {
  std::vector<std::pair<Stream*, std::uint64_t>> ends{
      {&context.default_stream, context.default_stream.queued}};
  for (Stream* stream : context.streams) ends.emplace_back(stream, stream->queued);
  for (const auto& [stream, position] : ends) await(call, *stream, position);
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int cuStreamCreate(void** handle, unsigned flags) {
  BEGIN_CALL(context);
  if (flags > 1) return invalid_value;
  Stream& stream = state().all_streams.emplace_back();
  stream.context = &call.current();
  stream.follows_default = flags == 0;
  stream.context->streams.insert(&stream);
  *handle = &stream;
  return success;
}

int cuStreamDestroy_v2(void* handle) {
  BEGIN_CALL(context);
  Stream& stream = call.stream(handle);
  await(call, stream, stream.queued);
  call.current().streams.erase(&stream);
  stream.is_destroyed = true;
  stream.changed.notify_one();
  return success;
}

int cuStreamQuery(void* handle) {
  BEGIN_CALL(context);
  Stream& stream = call.stream(handle);
  return stream.done == stream.queued && (handle || earlier_work(stream).empty()) ? success
                                                                                  : not_ready;
}

int cuStreamSynchronize(void* handle) {
  BEGIN_CALL(context);
  Stream& stream = call.stream(handle);
  await(call, stream, stream.queued);
  return call.current().sticky_error;
}

int cuStreamIsCapturing(void* handle, int* status) {
  BEGIN_CALL(context);
  call.stream(handle);
  *status = 0;
  return success;
}

int cuLaunchHostFunc(void* handle, void (*function)(void*), void* argument) {
  BEGIN_CALL(context);
  const auto run = [=] {
    is_in_host_function = true;
    function(argument);
    is_in_host_function = false;
  };
  enqueue(call.stream(handle), {run, {}, {}});
  return success;
}

int cuEventCreate(void** handle, unsigned /*flags*/) {
  BEGIN_CALL(context);
  *handle = *call.current().events.insert(new Event).first;
  return success;
}

int cuEventDestroy_v2(void* handle) {
  BEGIN_CALL(context);
  Event* event = &event_of(call, handle);
  call.current().events.erase(event);
  delete event;
  return success;
}

int cuEventRecord(void* handle, void* stream) {
  BEGIN_CALL(context);
  Event& event = event_of(call, handle);
  event.stream = &call.stream(stream);
  event.position = enqueue(*event.stream, {});
  return success;
}

int cuEventQuery(void* handle) {
  BEGIN_CALL(context);
  const Event& event = event_of(call, handle);
  if (!event.stream || event.stream->done >= event.position) return success;
  call.lock.unlock();
  std::this_thread::yield();  // A real device needs no core of ours to go on.
  return not_ready;
}

int cuMemcpyAsync(Address to, Address from, std::size_t bytes, void* stream) {
  BEGIN_CALL(context);
  return copy_rows(call, {to, bytes}, {from, bytes}, bytes, 1, stream);
}

int cuMemcpy2DAsync_v2(const Copy2D* copy, void* stream) {
  BEGIN_CALL(context);
  constexpr unsigned unified = 4;
  for (const Copy2D::Place& place : {copy->from, copy->to}) {
    if (place.memory_type != unified || place.x != 0 || place.y != 0) {
      forbid(call.name, "with a kind of address that only the real driver has");
    }
    if (place.pitch < copy->width || place.pitch > INT32_MAX) forbid(call.name, "with a bad pitch");
  }
  const auto is_on_device = [](Address address) {
    const std::shared_ptr<Allocation> allocation = allocation_at(address);
    return allocation && allocation->kind != Allocation::pinned;
  };
  if (is_on_device(copy->from.device) && is_on_device(copy->to.device)) {
    forbid(call.name, "within a device, with pitches that are not cuMemAllocPitch's");
  }
  return copy_rows(call, {copy->to.device, copy->to.pitch}, {copy->from.device, copy->from.pitch},
                   copy->width, copy->rows, stream);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
