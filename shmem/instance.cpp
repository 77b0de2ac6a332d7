#include "shmem/instance.hpp"

#include "core/engine/engine.hpp"

namespace bulkhead::shmem {

constinit ProcessState process;
constinit thread_local ThreadLocals per_thread;

Instance::Instance(Ref<Communicator> comm, int thread_level)
    : me(comm->rank()),
      size(comm->size()),
      thread_level(thread_level),
      is_oversubscribed(engine().node.is_oversubscribed()),
      mapped(std::make_unique<std::atomic<std::byte*>[]>(size)),
      is_lent(std::make_unique<std::atomic<bool>[]>(size)),
      region(std::move(comm)) {
  region.is_accessed_without_lock = true;
  for (const Peer* peer : everyone().group().members()) pes_on_machine += peer->node == self().node;
}

void Instance::on_death(Peer& peer) {
  const int pe = everyone().group().rank_of(peer);
  if (pe == MPI_UNDEFINED) return;
  mapped[pe].store(nullptr);
  if (!is_lent[pe].load()) region.segments.let_go_of(pe);
  coordinator.note_deaths();
  failures.on_death();
}

}  // namespace bulkhead::shmem
