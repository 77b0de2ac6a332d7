// The model itself fails a test as soon as two sides have gone on, or two rivals may write.
#include <algorithm>

#include "tests/network/scenarios.hpp"

namespace bulkhead::detector {
namespace {

std::set<int> all_nodes(int count) {
  std::set<int> nodes;
  for (int node = 0; node < count; ++node) nodes.insert(node);
  return nodes;
}

// No witness, a shared one, one on the first node's own disk, or one that only some nodes mount.
std::set<int> some_seeing(Dice& dice, int nodes) {
  const int kind = dice.between(0, 4);
  if (kind == 0) return {};
  std::set<int> seeing = all_nodes(kind == 1 ? 1 : nodes);
  if (kind == 2) std::erase_if(seeing, [&](int node) { return node != 0 && dice.chance(50); });
  return seeing;
}

std::vector<int> some_sharing_machines(Dice& dice, int nodes) {
  if (dice.chance(70)) return {};
  std::vector<int> machines(nodes);
  for (int node = 1; node < nodes; ++node) machines[node] = machines[node - 1] + dice.between(0, 1);
  return machines;
}

std::vector<int> halves(Dice& dice, int nodes) {
  std::vector<int> side(nodes);
  std::fill_n(side.begin(), nodes / 2, 1);
  for (int node = nodes - 1; node > 0; --node) std::swap(side[node], side[dice.between(0, node)]);
  return side;
}

std::set<int> running_sides(ClusterModel& cluster, const std::vector<int>& side) {
  std::set<int> found;
  for (const int node : cluster.running_nodes()) found.insert(side[node]);
  return found;
}

bool may_write(ClusterModel& cluster, int rank) {
  return cluster[rank].running && cluster[rank].lease_until > cluster.now();
}

void freeze_node(ClusterModel& cluster, int node, Nanoseconds duration) {
  for (int rank = 0; rank < cluster.ranks(); ++rank) {
    if (cluster.node_of(rank) == node) cluster.freeze(rank, duration);
  }
}

TEST_CASE("exactly one half of an even split goes on, whether the cut drops or rejects") {
  for_seeds(150, [](std::uint64_t seed, Dice& dice) {
    const int nodes = 2 * dice.between(1, 4);
    ClusterModel cluster({.ranks_per_node = uneven_nodes(dice, nodes),
                          .seed = seed,
                          .seeing = some_seeing(dice, nodes)});
    const std::vector<int> side = halves(dice, nodes);
    cluster.cuts_reject = dice.chance(30);
    cluster.partition(side);
    cluster.run_for(3 * timeout);
    cluster.mend();
    cluster.run_for(timeout);
    REQUIRE(running_sides(cluster, side).size() == 1);
    REQUIRE(std::ssize(cluster.running_nodes()) == nodes / 2);
    require_agreement(cluster);
  });
}

TEST_CASE("a machine has one vote, however many of its ranks are nodes of their own") {
  for_seeds(30, [](std::uint64_t seed, Dice& dice) {
    const int machines = dice.between(2, 4), lost = dice.between(0, machines - 1);
    std::vector<int> machine_of_node;
    for (int machine = 0; machine < machines; ++machine) {
      machine_of_node.insert(machine_of_node.end(), dice.between(1, machine == lost ? 7 : 2),
                             machine);
    }
    const int nodes = static_cast<int>(machine_of_node.size());
    ClusterModel cluster({.ranks_per_node = std::vector(nodes, 1),
                          .seed = seed,
                          .seeing = all_nodes(nodes),
                          .machine_of_node = machine_of_node});
    for (int node = 0; node < nodes; ++node) {
      if (machine_of_node[node] == lost) cluster.power_off(node);
    }
    cluster.run_for(3 * timeout);
    REQUIRE(std::ssize(cluster.running_nodes()) ==
            nodes - std::ranges::count(machine_of_node, lost));
    require_agreement(cluster);
  });
}

TEST_CASE("with a witness a job outlives either half, again and again") {
  for_seeds(30, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster(
        {.ranks_per_node = uneven_nodes(dice, 8), .seed = seed, .seeing = all_nodes(8)});
    for (std::size_t left = 4; left > 0; left /= 2) {
      while (cluster.running_nodes().size() > left) cluster.power_off(dice.between(0, 7));
      cluster.run_for(2 * timeout);
      REQUIRE(cluster.running_nodes().size() == left);
      require_agreement(cluster);
    }
    for (const int rank : cluster.running_ranks()) REQUIRE(may_write(cluster, rank));
  });
}

TEST_CASE("a witness that is not shared leaves ties to the lowest node that is left") {
  for (const int lost : {1, 2}) {
    ClusterModel cluster({.ranks_per_node = {1, 1, 1}, .seed = first_seed(), .seeing = {0}});
    cluster.power_off(0);
    cluster.run_for(2 * timeout);
    cluster.power_off(lost);
    cluster.run_for(2 * timeout);
    REQUIRE(cluster.running_nodes() == (lost == 2 ? std::set{1} : std::set<int>{}));
  }
}

TEST_CASE("a majority does not spend the witness, nor wait for it") {
  for_seeds(10, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster(
        {.ranks_per_node = uneven_nodes(dice, 4), .seed = seed, .seeing = all_nodes(4)});
    if (dice.chance(50)) cluster.witness_hangs_until = INT64_MAX / 2;
    cluster.power_off(dice.between(0, 3));
    cluster.run_for(2 * timeout);
    require_agreement(cluster);
    REQUIRE(!cluster.witness_is_spent());
  });
}

TEST_CASE("a witness that hangs pauses both halves, until it or the network is back") {
  for_seeds(12, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster({.ranks_per_node = {1, 2}, .seed = seed, .seeing = {0, 1}});
    enum { witness_returns, network_heals, neither };
    const auto outcome = seed % 3;
    const Nanoseconds outage = 2 * timeout + dice.below(20 * timeout);
    cluster.witness_hangs_until = outcome == neither ? INT64_MAX / 2 : cluster.now() + outage + 1;
    if (outcome == network_heals) cluster.witness_hangs_until += timeout;
    cluster.partition({0, 1});
    cluster.run_for(outage);
    require_all_running(cluster);
    for (const int rank : {0, 1, 2}) REQUIRE(!may_write(cluster, rank));
    if (outcome == network_heals) cluster.mend();
    cluster.run_for(outcome == neither ? longest_pause : 3 * timeout);
    REQUIRE(cluster.running_nodes().size() == (outcome == neither ? 0 : outcome + 1));
    require_agreement(cluster);
  });
}

TEST_CASE("with no quorum all pause, and go on as the links come back one by one") {
  for_seeds(40, [](std::uint64_t seed, Dice& dice) {
    const int nodes = dice.between(3, 6);
    ClusterModel cluster({.ranks_per_node = uneven_nodes(dice, nodes),
                          .seed = seed,
                          .loss_percent = dice.between(0, 5),
                          .seeing = some_seeing(dice, nodes)});
    std::vector<int> side(nodes);
    for (int node = 0; node < nodes; ++node) side[node] = node + 1;
    cluster.partition(side);
    cluster.run_for(timeout * 9 / 10 + dice.below(dice.chance(5) ? 50 * timeout : timeout));
    for (int rank = 0; rank < cluster.ranks(); ++rank) REQUIRE(!may_write(cluster, rank));
    for (int node = 0, first = dice.between(0, nodes); node < nodes; ++node) {
      side[(first + node) % nodes] = 0;
      cluster.partition(side);
      cluster.run_for(dice.below(timeout / 8));
    }
    cluster.run_for(2 * timeout);
    require_all_running(cluster);
    for (int rank = 0; rank < cluster.ranks(); ++rank)
      REQUIRE(!cluster[rank].detector->paused_for());
  });
}

TEST_CASE("a pause has an end") {
  ClusterModel cluster({{1, 1, 1}, first_seed()});
  cluster.partition({0, 1, 2});
  cluster.run_for(longest_pause - timeout);
  require_all_running(cluster);
  REQUIRE(cluster[0].detector->paused_for());
  cluster.run_for(2 * timeout);
  for (const int rank : {0, 1, 2}) REQUIRE(cluster[rank].stopped_for == StopReason::no_quorum);
}

TEST_CASE("a link that comes and goes within a minority does not prolong its pause") {
  ClusterModel cluster({std::vector(5, 1), first_seed()});
  for (const int node : {2, 3, 4}) cluster.power_off(node);
  for (int flap = 0; flap < 6; ++flap) {
    REQUIRE(cluster.running_ranks().size() == 2);
    cluster.cut(0, 1);
    cluster.run_for(timeout / 2);
    cluster.mend();
    cluster.run_for(longest_pause / 6);
  }
  REQUIRE(cluster.running_ranks().empty());
}

TEST_CASE("a job that cannot recover waits minutes for a silent node, but not for ever") {
  ClusterModel cluster({.ranks_per_node = {1, 1, 1}, .seed = first_seed(), .recovers = false});
  cluster.partition({0, 0, 1});
  cluster.run_for(longest_pause / 2);
  cluster.mend();
  cluster.run_for(timeout);
  require_all_running(cluster);
  cluster.power_off(1);
  cluster.run_for(longest_pause + timeout);
  REQUIRE(cluster[0].news.at(1).verdict == Verdict::silent);
}

TEST_CASE("a half that wakes after the other has finished does not go on") {
  for_seeds(60, [](std::uint64_t seed, Dice& dice) {
    const int nodes = 2 * dice.between(1, 2);
    ClusterModel cluster(
        {.ranks_per_node = uneven_nodes(dice, nodes), .seed = seed, .seeing = all_nodes(nodes)});
    const std::vector<int> side = halves(dice, nodes);
    for (int node = 0; node < nodes; ++node) {
      if (side[node] == 1) freeze_node(cluster, node, 3 * timeout);
    }
    cluster.partition(side);
    cluster.run_for(2 * timeout);
    const bool cleans_up = dice.chance(50);
    for (int rank = 0; rank < cluster.ranks(); ++rank) {
      if (side[cluster.node_of(rank)] == 1) continue;
      REQUIRE(may_write(cluster, rank));
      cleans_up ? cluster.finalize(rank) : cluster.kill(rank);
    }
    cluster.mend();
    for (int step = 0; step < 4 * 16; ++step) {
      cluster.run_for(timeout / 16);
      for (const int rank : cluster.running_ranks()) REQUIRE(!may_write(cluster, rank));
    }
    REQUIRE(cluster.running_ranks().empty());
  });
}

TEST_CASE("a node whose ports all refuse is voted out long before the timeout") {
  for_seeds(40, [](std::uint64_t seed, Dice& dice) {
    const int nodes = dice.between(2, 40);
    ClusterModel cluster({.ranks_per_node = std::vector(nodes, 1),
                          .seed = seed,
                          .failure_timeout = dice.chance(25) ? 0 : timeout,
                          .seeing = all_nodes(nodes)});
    const int victim = dice.between(0, nodes - 1);
    cluster.kill(victim);
    cluster.run_for(timeout / 4);
    REQUIRE(std::ssize(cluster.running_ranks()) == nodes - 1);
    require_agreement(cluster);
    REQUIRE(cluster[(victim + 1) % nodes].news.at(victim).verdict == Verdict::ended);
  });
}

TEST_CASE("connections that close in order let one survivor go on, with no witness") {
  for_seeds(40, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster({uneven_nodes(dice, dice.between(2, 4)), seed});
    const int survivor = dice.between(0, cluster.ranks() - 1);
    for (int rank = 0; rank < cluster.ranks(); ++rank) {
      if (rank != survivor) cluster.kill_connected(rank);
    }
    cluster.run_for(3 * timeout);
    REQUIRE(cluster.running_ranks() == std::vector{survivor});
    require_agreement(cluster);
  });
}

TEST_CASE("a survivor waits for the proof of ends that it has heard of from others") {
  for_seeds(100, [](std::uint64_t seed, Dice& dice) {
    const int nodes = dice.between(2, 4);
    ClusterModel cluster(
        {.ranks_per_node = uneven_nodes(dice, nodes), .seed = seed, .connected = true});
    const std::vector<int> side = halves(dice, nodes);
    std::vector<int> survivors;
    for (int rank = 0; rank < cluster.ranks(); ++rank) {
      side[cluster.node_of(rank)] == 1 ? survivors.push_back(rank) : cluster.kill_connected(rank);
    }
    cluster.run_for(3 * timeout);
    REQUIRE(cluster.running_ranks() == survivors);
    require_agreement(cluster);
  });
}

TEST_CASE("hearsay that outruns the proof of the lower node's end does not stop the higher") {
  ClusterModel cluster({{1, 1}, first_seed()});
  cluster.kill_connected(0);
  cluster[1].detector->on_hearsay(0, cluster.now());
  cluster[1].detector->tick(cluster.now(), true);
  cluster[1].detector->on_death(0);
  cluster.run_for(2 * timeout);
  REQUIRE(may_write(cluster, 1));
}

TEST_CASE("a proven end shrinks the electorate at once, without the witness or a wait to write") {
  for_seeds(20, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster(
        {.ranks_per_node = std::vector(4, 1), .seed = seed, .seeing = all_nodes(4)});
    const int first = dice.between(0, 3);
    for (const int victim : {first, (first + 1) % 4}) {
      cluster.kill_connected(victim);
      cluster.run_for(timeout / 8);
      for (const int rank : cluster.running_ranks()) REQUIRE(may_write(cluster, rank));
    }
    REQUIRE(!cluster.witness_is_spent());
    cluster.power_off((first + 2) % 4);
    cluster.run_for(2 * timeout);
    REQUIRE(cluster.running_ranks() == std::vector{(first + 3) % 4});
    require_agreement(cluster);
  });
}

TEST_CASE("a node that votes and is then killed gives the other side no quorum") {
  for_seeds(100, [](std::uint64_t seed, Dice& dice) {
    ClusterModel cluster({.ranks_per_node = std::vector(5, 1), .seed = seed, .connected = true});
    cluster.cuts_reject = cluster.cuts_pass_tcp = true;
    cluster.partition({0, 0, 1, 1, 1});
    while (cluster[2].news.empty()) cluster.run_for(ClusterModel::most_delay);
    cluster.kill_connected(dice.between(3, 4));
    cluster.run_for(3 * timeout);
    REQUIRE(!cluster[0].running);
    REQUIRE(!cluster[1].running);
  });
}

TEST_CASE("under strict and half, a minority takes no closed port for an end") {
  for (const Quorum quorum : {Quorum::strict, Quorum::half}) {
    ClusterModel cluster({std::vector(5, 1), first_seed(), quorum});
    cluster.partition({0, 1, 1, 0, 0});
    cluster.run_for(2 * timeout);
    for (const int rank : {0, 3, 4}) cluster.kill(rank);
    cluster.mend();
    cluster.run_for(3 * timeout);
    REQUIRE(cluster.running_ranks().empty());
  }
}

TEST_CASE("under strict, a reset alone proves no end") {
  ClusterModel cluster({{1, 1}, first_seed(), Quorum::strict});
  cluster.partition({0, 1});
  cluster.lose_link(1, 0, Hangup::reset);
  cluster.run_for(3 * timeout);
  REQUIRE(cluster.running_ranks() == std::vector{0});
}

TEST_CASE("under strict and half, closed ports let one node outlive all others") {
  for_seeds(20, [](std::uint64_t seed, Dice& dice) {
    const bool is_strict = dice.chance(50);
    ClusterModel cluster({uneven_nodes(dice, dice.between(2, is_strict ? 24 : 60)), seed,
                          is_strict ? Quorum::strict : Quorum::half});
    cluster.run_for(dice.below(timeout));
    const int survivor = dice.between(0, cluster.ranks() - 1);
    for (int rank = 0; rank < cluster.ranks(); ++rank) {
      if (rank != survivor) cluster.kill(rank);
    }
    cluster.run_for(3 * timeout);
    REQUIRE(cluster.running_ranks() == std::vector{survivor});
    require_agreement(cluster);
  });
}

TEST_CASE("a rank of a large job gets a write lease in one round trip") {
  ClusterModel cluster({std::vector(64, 1), first_seed()});
  cluster.run_for(timeout);
  REQUIRE(!may_write(cluster, 7));
  cluster[7].detector->renew_write_lease();
  cluster.run_for(2 * ClusterModel::most_delay + 2);
  REQUIRE(may_write(cluster, 7));
}

TEST_CASE("hearsay of a death holds back writes, at all who hear of it, until there is proof") {
  for (const bool is_evicted : {true, false}) {
    ClusterModel cluster({{1, 1, 2}, first_seed()});
    cluster.freeze(2, timeout);
    cluster.freeze(3, timeout / 8);
    if (!is_evicted) cluster.kill(2);
    cluster[0].detector->on_hearsay(2, cluster.now());
    cluster.run_for(timeout / 16);
    REQUIRE(cluster[1].news.at(2).verdict == Verdict::hearsay);
    REQUIRE((!may_write(cluster, 0) && !may_write(cluster, 1)));
    cluster.run_for(is_evicted ? timeout * 5 / 8 : timeout / 8);
    REQUIRE((may_write(cluster, 0) && may_write(cluster, 1)));
  }
}

TEST_CASE("a rank at work stops when it hears that the others have finalized") {
  ClusterModel cluster({{1, 1, 1}, first_seed()});
  cluster.partition({0, 0, 1});
  cluster.run_for(2 * timeout);
  // A goodbye over TCP, from a rank that had not heard of the eviction.
  cluster[2].detector->on_departure(1);
  cluster.run_for(timeout / 16);
  REQUIRE(cluster[2].stopped_for == StopReason::left_behind);
  REQUIRE(cluster[2].news.empty());
}

struct Promises final : Effects {
  void send(int /*rank*/, const Message& message) override {
    if (message.kind != Message::Kind::pong) return;
    for (const Entry entry : message.entries) count += entry.fact() == Fact::shunned;
  }
  void on_verdict(int /*rank*/, Verdict /*verdict*/) override {}
  void stop(StopReason /*reason*/, int /*rank*/) override {}
  int count = 0;
};

TEST_CASE("a rank that has promised one side promises nothing to the other") {
  const int node_of_rank[] = {0, 1, 2};
  Promises promises;
  Detector detector({1, node_of_rank, timeout, Quorum::automatic, {}}, promises, 0);
  for (const int asker : {0, 2}) {
    const Entry against(Fact::shunned, 2 - asker);
    detector.on_message(asker, {Message::Kind::ping, 1, {&against, 1}}, 1);
    for (int round = 0; round < 2; ++round) detector.tick(1, true);
    REQUIRE(promises.count == 1);
  }
}

TEST_CASE("a rank promises nothing while its neighbour's word may be unread") {
  const int node_of_rank[] = {0, 1, 1, 2};
  const Entry against[] = {{Fact::shunned, 0}, {Fact::shunned, 2}};
  for (const bool neighbour_helps_rival : {false, true}) {
    Promises promises;
    Detector detector({1, node_of_rank, timeout, Quorum::automatic, {}}, promises, 0);
    detector.on_message(0, {Message::Kind::ping, 1, {&against[1], 1}}, 1);
    for (int round = 0; round < 2; ++round) REQUIRE(detector.tick(2, false) == 2);
    if (neighbour_helps_rival) detector.on_message(2, {Message::Kind::news, 0, {against, 1}}, 3);
    detector.tick(3, true);
    REQUIRE(promises.count == (neighbour_helps_rival ? 0 : 1));
  }
}

// Once the network is whole, all who still run have one view.
void require_agreement_after_mending(ClusterModel& cluster) {
  cluster.mend();
  cluster.run_for(9 * timeout);
  const auto is_paused = [&](int rank) { return cluster[rank].detector->paused_for().has_value(); };
  if (std::ranges::any_of(cluster.running_ranks(), is_paused)) cluster.run_for(longest_pause);
  require_agreement(cluster);
}

TEST_CASE("kills, closing connections and one-way cuts in the middle of votes leave one side") {
  for_seeds(400, [](std::uint64_t seed, Dice& dice) {
    const int nodes = dice.between(2, 6);
    ClusterModel cluster({.ranks_per_node = uneven_nodes(dice, nodes),
                          .seed = seed,
                          .quorum = dice.chance(25) ? Quorum::strict : Quorum::automatic,
                          .loss_percent = dice.between(0, 20),
                          .seeing = some_seeing(dice, nodes),
                          .connected = true});
    const auto some_node = [&] { return dice.between(0, nodes - 1); };
    const auto some_rank = [&] { return dice.between(0, cluster.ranks() - 1); };
    cluster.cuts_pass_tcp = dice.chance(50);
    for (int shift = dice.between(1, 6); shift > 0; --shift) {
      if (dice.chance(50)) cluster.partition(halves(dice, nodes));
      if (dice.chance(20)) cluster.mend();
      if (const int from = some_node(), to = some_node(); from != to) {
        dice.chance(50) ? cluster.cut(from, to) : cluster.cut_one_way(from, to);
      }
      cluster.cuts_reject = cluster.quorum() == Quorum::automatic && dice.chance(50);
      if (dice.chance(30)) cluster.kill_connected(some_rank());
      if (dice.chance(30)) cluster.freeze(some_rank(), dice.below(timeout));
      if (dice.chance(15)) freeze_node(cluster, some_node(), timeout + dice.below(timeout / 4));
      if (dice.chance(15)) cluster.witness_hangs_until = cluster.now() + dice.below(timeout);
      // A vote follows a rejection within a few beats, and a silence after the timeout.
      cluster.run_for(dice.below(timeout / 8) + (dice.chance(40) ? timeout : 0));
    }
    cluster.run_for(4 * timeout);
    require_agreement_after_mending(cluster);
  });
}

TEST_CASE("shifting partitions, firewalls, freezes and a slow witness never leave two sides") {
  for_seeds(400, [](std::uint64_t seed, Dice& dice) {
    const int nodes = dice.between(2, 7);
    ClusterModel cluster({.ranks_per_node = uneven_nodes(dice, nodes),
                          .seed = seed,
                          .quorum = dice.chance(25) ? Quorum::strict : Quorum::automatic,
                          .loss_percent = dice.between(0, 20),
                          .seeing = some_seeing(dice, nodes),
                          .machine_of_node = some_sharing_machines(dice, nodes)});
    const bool strict_or_silent = cluster.quorum() == Quorum::strict || dice.chance(70);
    std::vector<int> side(nodes);
    for (int shift = dice.between(1, 5); shift > 0; --shift) {
      for (int& chosen : side) chosen ^= dice.chance(30);
      if (dice.chance(30)) side = halves(dice, nodes);
      cluster.partition(side);
      if (dice.chance(20)) cluster.cut(dice.between(1, nodes - 1), 0);
      cluster.cuts_reject = !strict_or_silent && dice.chance(50);
      if (dice.chance(25))
        freeze_node(cluster, dice.between(0, nodes - 1), dice.below(3 * timeout));
      if (dice.chance(25)) cluster.witness_hangs_until = cluster.now() + dice.below(3 * timeout);
      // Often just as the vote is being taken.
      cluster.run_for(dice.chance(60) ? timeout + dice.below(timeout / 8)
                                      : dice.below(2 * timeout));
    }
    cluster.run_for(4 * timeout);
    require_agreement_after_mending(cluster);
  });
}

}  // namespace
}  // namespace bulkhead::detector
