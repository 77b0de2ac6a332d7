#include <cstring>

#include "collectives/collectives.hpp"
#include "collectives/derive.hpp"
#include "collectives/setup_message.hpp"
#include "core/base/memory.hpp"
#include "core/engine/wait.hpp"
#include "mpi/communicator/from_groups.hpp"
#include "runtime/connected_processes.hpp"

namespace bulkhead::api {
namespace {

// What a leader learns from the other one, and tells its group.
struct RemoteSide {
  struct Summary {
    ContextRange range;
    ProcessName leader;
    int error = MPI_SUCCESS;
    int size = 0;
    bool spans_jobs = false;  // Then some members may never have heard of some others.
  };

  Summary summary;
  std::vector<ProcessName> names;
  Peer* leader = nullptr;  // Known to the local leader only, as is the envelope.
  SetupEnvelope envelope{};
};

Status check_leader(int leader, const char* name, const Group& group) {
  if (leader >= 0 && leader < group.size()) return {};
  return fail(MPI_ERR_RANK, "%s is %d, but its group has ranks 0 to %d", name, leader,
              group.size() - 1);
}

Status check_disjoint(const Group& local, const Group& remote) {
  for (int rank = 0; rank < remote.size(); ++rank) {
    if (local.rank_of(remote.peer(rank)) != MPI_UNDEFINED) {
      return fail(MPI_ERR_COMM, "rank %d of the remote group is in the local group too", rank);
    }
  }
  return {};
}

Result<Ref<Communicator>> make_with_remote_side(Group& local, const RemoteSide& remote) {
  // Once a leader has heard from the other, it must be able to revoke what the other group makes.
  const ReserveScope reserve;
  std::vector<Peer*> members;
  members.reserve(remote.names.size());
  for (const ProcessName name : remote.names) {
    members.push_back(find_peer(name));
    if (!members.back()) {
      return fail(MPI_ERR_COMM, "the remote group has a process that is not connected to this one");
    }
  }
  const Ref<Group> group = group_beside(local, std::move(members));
  BULKHEAD_TRY(check_disjoint(local, *group));
  return Communicator::create(retain(local), group, remote.summary.range);
}

// Each leader proposes context ids, and those of the one with the lower name are taken.
Status take_proposal(const Peer& other, std::span<const std::byte> proposal, RemoteSide& remote) {
  ContextRange& range = remote.summary.range;
  if (proposal.size() < sizeof range + sizeof(ProcessName)) {
    return fail(MPI_ERR_INTERN, "the remote leader's set-up message is malformed");
  }
  const ReserveScope reserve;
  if (other.name < self().name) std::memcpy(&range, proposal.data(), sizeof range);
  remote.names.resize((proposal.size() - sizeof range) / sizeof(ProcessName));
  std::memcpy(remote.names.data(), proposal.data() + sizeof range,
              remote.names.size() * sizeof(ProcessName));
  remote.summary.size = static_cast<int>(remote.names.size());
  return {};
}

Status contact_remote_leader(Group& local, Communicator* bridge, int leader, int tag,
                             RemoteSide& remote) {
  if (!bridge) return fail(MPI_ERR_COMM, "peer_comm is null, freed or invalid");
  BULKHEAD_TRY(check_leader(leader, "remote_leader", bridge->partners()));
  BULKHEAD_TRY(check_tag(tag, "tag"));
  Peer& other = bridge->partners().peer(leader);
  if (local.rank_of(other) != MPI_UNDEFINED) {
    return fail(MPI_ERR_RANK, "remote_leader %d is a member of the local group", leader);
  }
  if (bridge->revoked()) return bridge->explain(MPIX_ERR_REVOKED);
  remote.summary.leader = other.name;

  const SetupEnvelope envelope{SetupEnvelope::Purpose::leaders, bridge, tag};
  ContextRange& range = remote.summary.range = ContextRange::mint();
  std::vector<std::byte> proposal;
  {
    const ReserveScope reserve;
    proposal.resize(sizeof range + local.size() * sizeof(ProcessName));
  }
  std::memcpy(proposal.data(), &range, sizeof range);
  for (int rank = 0; rank < local.size(); ++rank) {
    std::memcpy(&proposal[sizeof range + rank * sizeof(ProcessName)], &local.peer(rank).name,
                sizeof(ProcessName));
  }
  Result<std::vector<std::byte>> answer = exchange_setup_messages(other, envelope, proposal);
  if (!answer) return answer.status();
  BULKHEAD_TRY(take_proposal(other, *answer, remote));
  remote.leader = &other;
  remote.envelope = envelope;
  for (const ProcessName name : remote.names) {
    remote.summary.spans_jobs |= name.job != self().name.job;
  }
  for (const Peer* member : local.members()) {
    remote.summary.spans_jobs |= member->name.job != self().name.job;
  }
  return {};
}

// A leader plays its part even after a failure, by sending no addresses.
Status connect_across_jobs(Communicator& local, int leader, const RemoteSide& remote,
                           Status so_far) {
  Result<Bytes> own = so_far.ok() ? gather_addresses(local) : so_far;
  Bytes theirs;
  if (remote.leader)
    theirs = std::move(*exchange_setup_messages(*remote.leader, remote.envelope, *own));
  BULKHEAD_TRY(own.status());
  BULKHEAD_TRY(spread_bytes(local, theirs, leader));
  if (theirs.empty()) return fail(MPIX_ERR_PROC_FAILED, "the remote group could not do its part");
  try {
    Result<Ref<Group>> newcomers = admit_group(theirs);
    if (newcomers) connect_processes(**newcomers);
    return newcomers.status();
  } catch (const std::bad_alloc&) {
    return give_up_collective(local);
  }
}

// Whoever gets FAILED must know of the death, and so far only the local leader may.
void adopt_death(ProcessName name) {
  Peer* peer = find_peer(name);
  if (!peer) return;
  report_death(*peer, DeathCause::hearsay);
  wait_until([&] { return !peer->alive(); }, {peer});
  mark_shown(*peer);
}

// The leader has `made` already, unless it failed or the groups span jobs.
Status spread_remote_side(Communicator& local, int leader, RemoteSide& remote,
                          Ref<Communicator>& made) {
  Status told = bulkhead::bcast(local, Data::raw(&remote.summary, sizeof remote.summary), leader);
  if (remote.summary.spans_jobs) told = connect_across_jobs(local, leader, remote, told);
  BULKHEAD_TRY(told);
  if (remote.summary.error != MPI_SUCCESS) {
    if (remote.summary.error == MPIX_ERR_PROC_FAILED) adopt_death(remote.summary.leader);
    return fail(remote.summary.error, "the local leader could not reach the remote one");
  }
  try {
    remote.names.resize(remote.summary.size);
    const Count bytes = remote.summary.size * Count{sizeof(ProcessName)};
    BULKHEAD_TRY(bulkhead::bcast(local, Data::raw(remote.names.data(), bytes), leader));
    if (!made) {
      Result<Ref<Communicator>> own = make_with_remote_side(local.group(), remote);
      if (!own) {
        local.abandon_collective();
        return own.status();
      }
      made = *own;
    }
  } catch (const std::bad_alloc&) {
    return give_up_collective(local);
  }
  return {};
}

Result<Ref<Communicator>> join_groups(Communicator& local, int leader, Communicator* bridge,
                                      int remote_leader, int tag) {
  RemoteSide remote;
  Ref<Communicator> made;
  Status contacted;
  if (local.rank() == leader) {
    contacted = contact_remote_leader(local.group(), bridge, remote_leader, tag, remote);
    if (contacted.ok() && !remote.summary.spans_jobs) {
      Result<Ref<Communicator>> own = make_with_remote_side(local.group(), remote);
      contacted = own.status();
      made = *own;
    }
    remote.summary.error = contacted.code;
  }
  if (!contacted.ok()) {
    (void)bulkhead::bcast(local, Data::raw(&remote.summary, sizeof remote.summary), leader);
    return contacted;
  }
  const Status status = spread_remote_side(local, leader, remote, made);
  if (status.ok()) return made;
  // The other group may be waiting for this one's votes. Of a death it hears by itself.
  if (remote.leader && local.failed_count() == 0 && remote.leader->alive()) {
    (made ? *made : *bridge).revoke();
  }
  return status;
}

Result<Ref<Communicator>> merge_groups(Communicator& comm, bool high) {
  int own = high;
  int theirs = 0;
  BULKHEAD_TRY(bulkhead::allreduce(comm, &own, &theirs, 1, Datatype::named(MPI_INT),
                                   Operation::named(MPI_MAX)));
  const bool local_first = own == theirs ? comes_first(comm.group(), comm.partners()) : !high;
  const auto first = (local_first ? comm.group() : comm.partners()).members();
  const auto last = (local_first ? comm.partners() : comm.group()).members();
  try {
    std::vector<Peer*> members(first.begin(), first.end());
    members.insert(members.end(), last.begin(), last.end());
    return derive_communicator(comm, group_beside(comm.group(), std::move(members)).get());
  } catch (const std::bad_alloc&) {
    return give_up_collective(comm);
  }
}

}  // namespace

Status intercomm_create(Communicator& local_comm, int local_leader, Communicator* peer_comm,
                        int remote_leader, int tag, NewCommunicator newintercomm) {
  BULKHEAD_TRY(check_intra(local_comm, "local_comm"));
  BULKHEAD_TRY(check_leader(local_leader, "local_leader", local_comm.group()));
  Result<Ref<Communicator>> made =
      join_groups(local_comm, local_leader, peer_comm, remote_leader, tag);
  if (!made) return made.status();
  (*made)->lineage = local_comm.lineage;
  const Ref<Communicator> bridge = retain(local_comm.rank() == local_leader ? peer_comm : nullptr);
  return finish_constructor(made->get(), *made, newintercomm, {.handler = &local_comm.handler()},
                            {&local_comm, bridge.get()});
}

Status intercomm_create_from_groups(Group& local_group, int local_leader, Group& remote_group,
                                    int remote_leader, const char* stringtag, const Info& info,
                                    ErrorHandler& errhandler, NewCommunicator newintercomm) {
  BULKHEAD_TRY(check_string_tag(stringtag));
  if (local_group.size() == 0 || remote_group.size() == 0) return {};
  if (local_group.own_rank() == MPI_UNDEFINED) {
    return fail(MPI_ERR_GROUP, "the caller is not in local_group");
  }
  BULKHEAD_TRY(check_leader(local_leader, "local_leader", local_group));
  BULKHEAD_TRY(check_leader(remote_leader, "remote_leader", remote_group));
  BULKHEAD_TRY(check_disjoint(local_group, remote_group));
  const SetupEnvelope envelope{.purpose = SetupEnvelope::Purpose::two_groups, .label = stringtag};
  return construct_from_groups(local_group, &remote_group, envelope, newintercomm,
                               {&errhandler, &info});
}

Status intercomm_merge(Communicator& intercomm, bool high, NewCommunicator newintracomm) {
  BULKHEAD_TRY(check_inter(intercomm, "intercomm"));
  return finish_constructor(&intercomm, merge_groups(intercomm, high), newintracomm);
}

}  // namespace bulkhead::api
