#include "shmem/transfer.hpp"

#include "core/datatype/derived.hpp"
#include "shmem/atomics.hpp"
#include "shmem/strided.hpp"

namespace bulkhead::shmem {
namespace {

using remote::Opcode;

// The committed type of all the elements, or null if they are in a row. May throw.
Result<Ref<Datatype>> strided_layout(std::ptrdiff_t stride, std::size_t count, std::size_t size) {
  if (stride == 1 || count == 1) return Ref<Datatype>();
  const auto bytes = static_cast<Count>(size);
  auto made = DerivedDatatype::of_block({0, bytes, retain(Datatype::named(MPI_BYTE))},
                                        static_cast<Count>(count), stride * bytes);
  if (!made) return made.status();
  (*made)->commit();
  return Ref<Datatype>(std::move(*made));
}

void access_strided_by_message(Call call, const Destination& to, Opcode opcode, Count offset,
                               const void* local, const Strides& strides) {
  guarded(call, to.team(), [&]() -> Status {
    const bool puts = opcode == Opcode::put;
    auto there = strided_layout(puts ? strides.dest : strides.source, strides.count, strides.size);
    auto here = strided_layout(puts ? strides.source : strides.dest, strides.count, strides.size);
    BULKHEAD_TRY(there.status());
    BULKHEAD_TRY(here.status());
    Data data = Data::raw(local, static_cast<Count>(strides.count * strides.size));
    data.layout = here->get();
    process.running->accesses.expect_messages();
    return process.running->region.origin.perform(
        to.pe(),
        {opcode, {offset, there->get(), data.bytes}, puts ? data : Data{}, puts ? Data{} : data});
  });
}

// False after an error.
[[gnu::always_inline]] inline bool put_bytes(Call call, const Instance& instance,
                                             const Destination& to, void* dest, const void* source,
                                             size_t bytes, Mode mode) {
  if (bytes == 0) return true;
  const Count offset = require_symmetric(call, instance, dest, bytes);
  require_local_buffer(call, source, "source");
  if (to.is_mapped()) [[likely]] {
    remote::copy_bytes(to.translate(dest, offset), source, bytes);
    return true;
  }
  const auto size = static_cast<Count>(bytes);
  return access_by_message(call, to,
                           {Opcode::put, {offset, nullptr, size}, Data::raw(source, size)},
                           mode) == SHMEMX_SUCCESS;
}

}  // namespace

void put(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes, int pe,
         Mode mode) {
  const Instance& instance = enter(call);
  const Destination to(call, instance, ctx, pe);
  put_bytes(call, instance, to, dest, source, bytes, mode);
  if (to.is_mapped()) to.wake_watchers();
}

void put_signal(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes,
                uint64_t* signal, uint64_t value, int operation, int pe, Mode mode) {
  const Instance& instance = enter(call);
  const Destination to(call, instance, ctx, pe);
  if (operation != SHMEM_SIGNAL_SET && operation != SHMEM_SIGNAL_ADD) {
    reject(call, "sig_op is %d, not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD", operation);
  }
  if (!put_bytes(call, instance, to, dest, source, bytes, mode)) return;
  const Atomic update = operation == SHMEM_SIGNAL_ADD ? Atomic::add : Atomic::swap;
  apply_atomic(call, instance, to, signal,
               {update, Mode::nonblocking, sizeof value, &value, nullptr});
}

void get(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes, int pe,
         Mode mode) {
  const Instance& instance = enter(call);
  const Destination from(call, instance, ctx, pe);
  if (bytes == 0) return;
  require_local_buffer(call, dest, "dest");
  const Count offset = symmetric_offset(instance, source, bytes);
  if (offset == not_symmetric) [[unlikely]] {
    if (!instance.statics.is_constant(source, bytes)) reject_address(call, source, bytes);
    return remote::copy_bytes(dest, source, bytes);
  }
  if (from.is_mapped()) [[likely]] {
    remote::copy_bytes(dest, from.translate(source, offset), bytes);
    if (from.is_still_mapped()) [[likely]]
      return after_load(instance);
  }
  const auto size = static_cast<Count>(bytes);
  access_by_message(call, from, {Opcode::get, {offset, nullptr, size}, {}, Data::raw(dest, size)},
                    mode);
}

void put_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, Strides strides,
                 int pe) {
  const Instance& instance = enter(call);
  const Destination to(call, instance, ctx, pe);
  if (strides.count == 0) return;
  require_local_buffer(call, source, "source");
  const Count offset =
      require_symmetric(call, instance, dest, strides.dest, strides.count, strides.size);
  if (!to.is_mapped())
    return access_strided_by_message(call, to, Opcode::put, offset, source, strides);
  copy_strided(to.translate(dest, offset), source, strides);
  to.wake_watchers();
}

void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, Strides strides,
                 int pe) {
  const Instance& instance = enter(call);
  const Destination from(call, instance, ctx, pe);
  if (strides.count == 0) return;
  require_local_buffer(call, dest, "dest");
  if (instance.statics.is_constant(source, strides.size))
    return copy_strided(dest, source, strides);
  const Count offset =
      require_symmetric(call, instance, source, strides.source, strides.count, strides.size);
  if (from.is_mapped()) {
    copy_strided(dest, from.translate(source, offset), strides);
    if (from.is_still_mapped()) return;
  }
  access_strided_by_message(call, from, Opcode::get, offset, dest, strides);
}

// Messages to one PE take effect in order anyway, but puts by RDMA do not.
void fence(Call call, shmem_ctx_t ctx) {
  Instance& instance = enter(call);
  if (ctx == SHMEM_CTX_INVALID) return;
  const Team& team = team_of(call, instance, ctx);
  std::atomic_thread_fence(std::memory_order_release);
  if (!instance.region.channels.uses_rdma()) [[likely]]
    return;
  guarded(call, team.handle, [&] {
    instance.region.flushes.flush_all_rdma();
    return Status{};
  });
}

void quiet(Call call, shmem_ctx_t ctx) {
  Instance& instance = enter(call);
  if (ctx == SHMEM_CTX_INVALID) return;
  const Team& team = team_of(call, instance, ctx);
  if (!instance.accesses.use_messages()) [[likely]]
    return std::atomic_thread_fence(std::memory_order_seq_cst);
  guarded(call, team.handle, [&] { return instance.accesses.complete(); });
}

}  // namespace bulkhead::shmem
