// The failure detector for connected processes, which are those of other jobs. It finds the ones
// that fall silent; one that ends is found by the loss of its connection.
//
// Two jobs have no quorum in common. So where they are parts of one computation, one outranks the
// other: a parent its children, or else the lower job id. Only that one may take silence, or a
// reset from another machine, for death. The other waits for proof or to be told, or else stops,
// and it writes to files only while the first answers.
#pragma once

#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "core/base/spare_descriptor.hpp"
#include "core/engine/communicator.hpp"
#include "core/engine/engine.hpp"
#include "ft/detector/lease.hpp"
#include "ft/heartbeat/interjob_ping.hpp"
#include "transports/network/network_transport.hpp"

namespace bulkhead {

// What the detector knows of a process of another job.
struct ConnectedProcess {
  ProcessId id;
  std::uint16_t ping_port = 0;
  bool watched = false;    // We send it signs of life, and expect them.
  bool connected = false;  // In MPI's sense: it shares a communicator with us.
  bool heard = false;      // At least once.
  bool leaving = false;    // It is finalizing.
  bool spawned = false;
  bool has_ended = false;  // So says a process that may judge it.
  bool was_reset = false;  // It outranks us, and a connection to it was reset or refused.
  int ticks_since_reset = 0;
  int silent_ticks = 0;
  Nanoseconds heard_at = 0;
  Nanoseconds stamp = 0;        // Of its latest message, by its clock.
  Nanoseconds answered_at = 0;  // Our latest stamp that it has repeated, or else our first.
};

class InterJobDetector final : Timer, public Component {
 public:
  static constexpr EnginePart id = EnginePart::interjob_detector;

  ~InterJobDetector() override;
  // Before the first meeting with another job, once the network is open. May throw.
  Status start(const Interfaces& interfaces);
  std::uint16_t ping_port() const { return pings_.port(); }

  // Enters the process in the table of peers, without watching it yet. May throw.
  Peer& admit(ProcessName name, const KnownNode& node, std::span<const std::byte> endpoint_address,
              ProcessId id, std::uint16_t ping_port);
  void watch(const Group& group);
  // Watches them, and waits until each has answered or is gone.
  void connect(const Group& group);
  // Those of its members that share no other communicator with us.
  void disconnect(const Communicator& comm);
  // True for this job's ranks too.
  bool is_connected(const Peer& peer) const;
  // Returns once each connected process is finalizing too, or is gone; or once `FinalizeWatch` has
  // a complaint.
  void finalize();

  // For any process of another job, and also before `start`.
  void on_link_lost(Peer& peer, Loss loss);

 private:
  enum class Kind : std::uint8_t { alive, leaving, ended };

  void on_control(Peer& from, Topic topic, std::span<const std::byte> bytes) override;
  void on_check(Nanoseconds time) override;
  Nanoseconds on_tick(Nanoseconds now) override;
  void on_death(Peer& peer) override;
  void on_departure(Peer& peer) override;

  ConnectedProcess* record_of(Peer* peer);
  // `subject` is the process that has `ended`.
  void tell(Peer& peer, Kind kind, ProcessName subject = {});
  void update_write_lease() const;
  // `record` is null for a rank of this job.
  void tell_of_end(const Peer& dead, const ConnectedProcess* record);
  void hear_of_end(ProcessName name);
  void count_silent_tick(Peer& peer, ConnectedProcess& process);
  bool was_stalled() const;
  void judge_silence(Peer& peer, const ConnectedProcess& process) const;

  std::unordered_map<Peer*, ConnectedProcess> processes_;  // The living only.
  // Admitted, but in no meeting that succeeded. Such a process may refuse us, and yet live.
  std::unordered_set<const Peer*> unmet_;
  InterJobPing pings_;
  mutable std::optional<SpareDescriptor> spare_;  // For looks at /proc.
  Nanoseconds next_tick_ = 0;
  Nanoseconds spoke_at_ = 0;
  Nanoseconds stall_ended_at_ = 0;
  std::atomic<bool> tick_is_due_{false};
};

inline InterJobDetector& interjob_detector() { return *engine().part<InterJobDetector>(); }

}  // namespace bulkhead
