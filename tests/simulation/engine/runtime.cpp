#include "tests/simulation/engine/runtime.hpp"

#include "collectives/engine_part.hpp"
#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/engine/progress.hpp"
#include "core/p2p/point_to_point.hpp"
#include "ft/finalize.hpp"
#include "ft/ulfm.hpp"
#include "mpi/entry/views.hpp"
#include "tests/simulation/engine/memory.hpp"
#include "tests/simulation/engine/network.hpp"
#include "tests/simulation/engine/outcomes.hpp"
#include "transports/self/self.hpp"

namespace bulkhead {

// A table with the present handles, and slots of its own.
struct HandleTableCopy {
  static HandleTable make() {
    HandleTable copy = handles;
    copy.slots_ = new HandleTable::Slot[handles.capacity_];
    std::copy_n(handles.slots_, handles.used_, copy.slots_);
    return copy;
  }
};

namespace sim {
namespace {

constexpr std::uint32_t job_id = 1;

HandleTable first_handles[most_ranks];

void draw_settings(Random& random) {
  auto& drawn = const_cast<Settings&>(settings());
  drawn.single_copy = random.pick({Choice::on, Choice::automatic});
  drawn.collective_shared_after = random.pick({0, 1, 1, 2});
  drawn.collective_node_size = random.pick({2, 3, 128, 128, 128});
  drawn.collective_check = random.one_in(16);
  const bool forces_algorithms = random.one_in(2);
  for (std::size_t index = 0; index < collective_names.size(); ++index) {
    const auto algorithm = static_cast<Algorithm>(random.below(algorithm_names.size()));
    const bool forces =
        forces_algorithms && has_algorithm(static_cast<Collective>(index), algorithm);
    drawn.collective_algorithms[index] = forces ? algorithm : Algorithm::automatic;
  }
  // So that small messages reach what takes megabytes in a real job.
  tuning.single_copy_pays = true;
  tuning.read_from = random.pick({4, 128, 512});
  tuning.read_piece_bytes = random.pick({128, 1024});
  tuning.credit_batch = random.pick({256, 1024, 16 << 10});
  tuning.credit_window_to = 2 * tuning.credit_batch;
  tuning.wildcard_search_to = random.pick({0, 2, 32});
}

void revoke_what_is_left() {
  for (bool again = true; std::exchange(again, false);) {
    for_each_communicator([](Communicator& comm) { comm.revoke(); });
    while (progress()) again = true;
  }
}

void stop_engine() {
  engine().finalizing.stop();
  engine().transports.close();
  p2p().end_transfers();
  engine().control = {};
  engine().remove_part(EnginePart::ulfm);
  revoke_what_is_left();
  process().everyone = nullptr;
  engine().remove_part(EnginePart::collectives);
  engine().remove_part(EnginePart::point_to_point);
  engine().stop();
}

// Against a process that finalizes with a death not dealt with, a wildcard or a single probe counts
// as a wait for it.
bool may_be_complained_of() {
  const auto is_open = [](const Peer* dead) { return dead->shown && !dead->dealt_with; };
  return job().may_finalize_early || (outcomes->program_has_wildcards_or_probes &&
                                      std::ranges::any_of(known_deaths(), is_open));
}

Ref<Communicator> make_world(std::uint32_t number) {
  return Communicator::create(Group::of({all_peers().begin(), all_peers().end()}), nullptr,
                              ContextRange::well_known(job_id, number));
}

}  // namespace

void copy_present_handles() {
  for (HandleTable& table : first_handles) table = HandleTableCopy::make();
}

void prepare_job() {
  draw_settings(job().random);
  // Close to the end of its block of ids, a communicator's constructors must get a new one.
  job().world_contexts_used = job().random.one_in(6) ? 4093 : 0;
  for (Process& process : job().processes) process.handles = first_handles[process.rank];
}

MPI_Comm start_engine() {
  const EngineLock lock;
  Process& own = process();
  std::vector<int> nodes;
  for (const Process& each : job().processes) nodes.push_back(each.node);
  engine().start(job_id, own.rank, nodes, std::vector<std::string>(most_ranks, "host"));
  engine().add_part<PointToPoint>();
  engine().add_part<ft::Ulfm>();
  engine().add_part<CollectivesPart>();
  own.everyone = make_world(0);
  const int neighbours = static_cast<int>(engine().peers.local.size());
  BULKHEAD_INVARIANT(engine().node.open({neighbours, self().local_rank}, nullptr).ok());
  own.slot = &engine().node.own_slot();
  engine().transports.add(make_self_transport());
  engine().transports.add(job().network->make_transport());

  const Ref<Communicator> world = make_world(1);
  std::ranges::fill(world->spare_contexts.cuts, job().world_contexts_used);
  BULKHEAD_INVARIANT(world->set_handler(ErrorHandler::initial()).ok());
  own.suffers_faults = true;
  return publish<MPI_Comm>(*world);
}

bool progress_as_service() {
  const EngineLock lock;
  this_thread.is_service = true;
  bool any = false;
  while (progress()) any = true;
  this_thread.is_service = false;
  return any;
}

void finalize_engine() {
  outcomes->enter(job_id);
  const EngineLock lock;
  this_thread.call = "MPI_Finalize";
  Process& own = process();
  own.is_finalizing = true;
  for (const ObjectKind kind :
       {ObjectKind::request, ObjectKind::message, ObjectKind::communicator, ObjectKind::group}) {
    handles.withdraw_all(kind);
  }
  agree_to_leave(*own.everyone);
  if (engine().finalizing.complaint()) {
    count(Event::left_as_failed);
    if (!may_be_complained_of()) violation("false error: %s", engine().finalizing.complaint());
    own.end(Process::State::dead);
  }
  outcomes->expect_entered(job_id, job().everyone() & ~job().dead);
  flush_held_frames();
  own.suffers_faults = false;
  stop_engine();
  own.engine.reset();
  if (const std::size_t size = leaked_block_size(own.rank))
    violation("leak: a block of %zu bytes", size);
  count(Event::finalized);
  own.end(Process::State::finalized);
}

}  // namespace sim
}  // namespace bulkhead
