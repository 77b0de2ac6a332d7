#include "tests/simulation/world.hpp"

namespace bulkhead::ft {
namespace {

void require(bool holds, const char* otherwise, Member member) {
  if (!holds) throw Violation{otherwise + (" (member " + std::to_string(member) + ")")};
}

}  // namespace

// One process's connection to the world, for the length of an event.
class World::Port final : public AgreementOutbox, public RevokeOutbox {
 public:
  Port(World& world, Member self, std::vector<Member>& woken)
      : self(self), world_(world), woken_(woken) {}

  void send(Member to, AgreementHeader header, const Ballot& ballot) override {
    ++world_.statistics_.agreement_messages;
    post(to, {.header = header, .ballot = ballot});
  }
  void send(Member to, RevokeMessage message) override {
    ++world_.statistics_.revoke_messages;
    post(to, {.revoke = message});
  }
  void on_decision(RoundNumber round, const Ballot& decision) override {
    Process& process = world_.processes_[self];
    if (round == world_.scenario_->rounds && process.freed) return;
    require(round < process.opened, "decided a round that it had not joined", self);
    require(!process.decisions[round], "decided twice", self);
    process.decisions[round] = decision;
  }

  const Member self;

 private:
  void post(Member to, Envelope envelope) {
    require(to != self && to < world_.size(), "sent to a bad address", self);
    if (!world_.alive(to)) return;
    envelope.from = self;
    envelope.chain = world_.processes_[self].chain + 1;
    world_.processes_[to].inbox.push_back(std::move(envelope));
    woken_.push_back(to);
  }

  World& world_;
  std::vector<Member>& woken_;
};

RoundNumber World::Process::first_undecided() const {
  RoundNumber round = 0;
  while (round < opened && decisions[round]) ++round;
  return round;
}

World::World(const Scenario& scenario) : scenario_(&scenario), processes_(scenario.shape.size()) {
  std::vector<Member> woken;
  for (Member member = 0; member < size() && scenario.made_at_start; ++member) {
    apply(member, {Event::Kind::make}, woken);
  }
}

void World::list_events(Member member, std::vector<Event>& events) const {
  events.clear();
  const Process& process = processes_[member];
  if (!process.alive) return;
  if (!process.made) {
    events.push_back({Event::Kind::make});
  } else if (!process.freed) {
    const RoundNumber decided = process.first_undecided();
    const bool must_revoke = scenario_->revokers.contains(member) && !process.has_revoked;
    if (must_revoke) events.push_back({Event::Kind::revoke});
    if (process.opened < std::min(scenario_->rounds, decided + scenario_->window)) {
      events.push_back({Event::Kind::contribute});
    }
    if (decided == scenario_->rounds && !must_revoke && scenario_->frees) {
      events.push_back({Event::Kind::free});
    }
  }
  MemberSet senders;
  for (std::uint32_t index = 0; index < process.inbox.size(); ++index) {
    if (senders.insert(process.inbox[index].from)) events.push_back({Event::Kind::receive, index});
  }
  for (std::uint32_t index = 0; index < process.unnoticed.size(); ++index) {
    events.push_back({Event::Kind::notice, index});
  }
}

// Few enough bits are cleared that most of them can be traced to one member.
Ballot World::contribution(Member member, RoundNumber round) const {
  Ballot ballot;
  const std::uint64_t bit = size() <= 64 ? member : scramble(member + (round << 32)) % size();
  if (bit < 64) ballot.flags[bit % 2] = ~(1U << (bit / 2 + round) % 32);
  ballot.acknowledged = scramble(member ^ round << 20) % (4 * size());
  ballot.token = {member + 1, round, 0};
  return ballot;
}

void World::apply(Member member, Event event, std::vector<Member>& woken) {
  Process& process = processes_[member];
  Port port(*this, member, woken);
  switch (event.kind) {
    case Event::Kind::make:
      make(process, port);
      break;
    case Event::Kind::contribute: {
      const RoundNumber round = process.opened++;
      Ballot ballot = contribution(member, round);
      if (round % 2 == 1) ballot.failed = process.noticed;
      process.accused.push_back(ballot.failed);
      process.decisions.emplace_back();
      process.agreement->contribute(process.agreement->open_round(), ballot, port);
      break;
    }
    case Event::Kind::revoke:
      process.has_revoked = process.revoked = true;
      process.revocation->revoke(port);
      break;
    case Event::Kind::free:
      process.freed = true;
      process.agreement->close(port);
      break;
    case Event::Kind::receive: {
      const Envelope envelope = std::move(process.inbox[event.index]);
      process.inbox.erase(process.inbox.begin() + event.index);
      receive(process, envelope, port);
      break;
    }
    case Event::Kind::notice: {
      const Member victim = process.unnoticed[event.index];
      process.unnoticed.erase(process.unnoticed.begin() + event.index);
      notice(process, victim, port);
      break;
    }
  }
  if (!process.agreement) return;
  const std::size_t kept = process.agreement->rounds_kept();
  statistics_.most_rounds_kept = std::max(statistics_.most_rounds_kept, kept);
  require(kept <= 2 * scenario_->window, "keeps too many decisions", member);
  if (process.agreement->closed() && !process.revocation->spreading()) {
    process.agreement.reset();
    process.revocation.reset();
  }
}

void World::make(Process& process, Port& port) {
  process.made = true;
  process.agreement.emplace(scenario_->shape, port.self);
  process.revocation.emplace(scenario_->shape, port.self);
  for (const Member victim : process.noticed) {
    process.agreement->on_gone(victim, port);
    process.revocation->on_gone(victim, port);
  }
  process.revoked = process.stray.revoked;
  if (process.revoked) process.revocation->join_late(process.stray, port);
  for (const Envelope& envelope : process.early) receive(process, envelope, port);
  process.early.clear();
}

void World::receive(Process& process, const Envelope& envelope, Port& port) {
  process.chain = std::max(process.chain, envelope.chain);
  statistics_.longest_chain = std::max(statistics_.longest_chain, process.chain);
  if (envelope.revoke && process.revocation) {
    process.revocation->on_message(envelope.from, *envelope.revoke, port);
    process.revoked = true;
  } else if (envelope.revoke) {
    if (process.stray.on_message(*envelope.revoke)) port.send(envelope.from, RevokeMessage::absent);
  } else if (process.agreement) {
    process.agreement->on_message(envelope.from, envelope.header, envelope.ballot, port);
  } else {
    const Agreement::Stray verdict = Agreement::classify_stray(envelope.header);
    if (verdict == Agreement::Stray::keep) process.early.push_back(envelope);
    if (verdict != Agreement::Stray::confirm) return;
    port.send(envelope.from, {envelope.header.round, AgreementHeader::Kind::decision, true}, {});
  }
}

void World::notice(Process& process, Member victim, Port& port) {
  const auto from_victim = [&](const Envelope& envelope) { return envelope.from == victim; };
  std::erase_if(process.inbox, from_victim);
  std::erase_if(process.early, from_victim);
  process.noticed.insert(victim);
  if (!process.agreement) return;
  process.revocation->on_gone(victim, port);
  process.agreement->on_gone(victim, port);
}

void World::kill(Member member) {
  ++deaths_;
  processes_[member].alive = false;
  for (Process& process : processes_) {
    if (process.alive) process.unnoticed.push_back(member);
  }
}

void World::check_decision(RoundNumber round, const Ballot& decision) const {
  Ballot expected;
  MemberSet accused;
  for (Member member = 0; member < size(); ++member) {
    const Process& process = processes_[member];
    if (round < process.opened) accused.merge(process.accused[round]);
    if (decision.failed.contains(member)) {
      require(!process.alive, "a living member is decided to have failed", member);
      continue;
    }
    require(round < process.opened, "one that never contributed is not listed as failed", member);
    expected.combine(contribution(member, round));
    for (const Member victim : process.accused[round]) {
      require(decision.failed.contains(victim), "a contributed death is left out", member);
    }
  }
  // One whom another names as failed may have contributed all the same.
  for (const Member member : accused) {
    const Ballot maybe = contribution(member, round);
    for (const int side : {0, 1}) expected.flags[side] &= maybe.flags[side] | decision.flags[side];
    if (maybe.acknowledged == decision.acknowledged) {
      expected.acknowledged = std::min(expected.acknowledged, maybe.acknowledged);
    }
  }
  const auto decider = static_cast<Member>(decision.token[0] - 1);
  require(decider < size() && decision.token[1] == round, "the token is nobody's", decider);
  require(decision.flags == expected.flags, "the flag is not the AND", decider);
  require(decision.acknowledged == expected.acknowledged, "the count is not the least", decider);
}

void World::check_end() const {
  const bool revoked =
      std::any_of(processes_.begin(), processes_.end(),
                  [](const Process& process) { return process.alive && process.revoked; });
  const Process* witness = nullptr;
  for (Member member = 0; member < size(); ++member) {
    const Process& process = processes_[member];
    if (!process.alive) continue;
    if (!witness) witness = &process;
    require(process.first_undecided() == scenario_->rounds, "an agreement hangs", member);
    require(process.decisions == witness->decisions, "survivors disagree", member);
    require(!revoked || process.revoked || process.stray.revoked,
            "a revoke reached only some survivors", member);
    require(!process.revocation || !process.revocation->spreading(), "a revoke never ends", member);
    require(!scenario_->frees || !process.agreement, "state is kept for ever", member);
    require(process.early.empty(), "a message is kept for ever", member);
  }
  for (RoundNumber round = 0; witness && round < scenario_->rounds; ++round) {
    check_decision(round, *witness->decisions[round]);
  }
}

}  // namespace bulkhead::ft
