#include "shmem/queries.hpp"

#include "shmem/symmetric.hpp"

namespace bulkhead::shmem {

void query_thread(Call call, int* provided) {
  require_pointer(call, provided, "provided");
  if (!process.running) reject(call, "called before shmem_init or after shmem_finalize");
  *provided = process.running->thread_level;
}

int my_pe(Call call) { return enter(call).me; }
int n_pes(Call call) { return enter(call).size; }

void get_version(Call call, int* major, int* minor) {
  note_call(call);
  require_pointer(call, major, "major");
  require_pointer(call, minor, "minor");
  *major = SHMEM_MAJOR_VERSION;
  *minor = SHMEM_MINOR_VERSION;
}

void get_name(Call call, char* name) {
  note_call(call);
  require_pointer(call, name, "name");
  std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

int pe_accessible(Call call, int pe) {
  const Instance& instance = enter(call);
  const EngineLock lock;
  return pe >= 0 && pe < instance.size && instance.everyone().group().peer(pe).alive();
}

int address_accessible(Call call, const void* address, int pe) {
  return pe_accessible(call, pe) &&
         (symmetric_offset(*process.running, address, 1) != not_symmetric ||
          process.running->statics.is_constant(address, 1));
}

void* pointer_to(Call call, const void* address, int pe) {
  const Instance& instance = enter(call);
  const Count offset = symmetric_offset(instance, address, 1);
  if (pe < 0 || pe >= instance.size || offset == not_symmetric) return nullptr;
  const Destination to(call, instance, SHMEM_CTX_DEFAULT, pe);
  // Of this and `Instance::on_death`, at least one sees the other's store.
  if (!instance.is_lent[pe].load()) instance.is_lent[pe].store(true);
  return instance.mapped[pe].load() ? to.translate(address, offset) : nullptr;
}

}  // namespace bulkhead::shmem
