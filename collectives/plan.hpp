// A collective operation as a list of instructions. An algorithm fills a plan and never waits; the
// same plan serves the blocking, nonblocking and persistent forms. Only the code that runs plans
// deals with deaths, revokes and lack of memory.
#pragma once

#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "collectives/scratch.hpp"
#include "core/config/algorithm_names.hpp"
#include "core/datatype/operation.hpp"
#include "core/engine/tasks.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"

namespace bulkhead {

class AnySharedOperation;
class SharedOperation;
struct SharedTask;
namespace staging {
class GpuCopy;
}

enum class Form : std::uint8_t { blocking, nonblocking, persistent };

// The other end of a transfer. It may be the caller, or MPI_PROC_NULL.
struct Partner {
  Partner(int rank, Channel channel = Channel::collective) : rank(rank), channel(channel) {}

  int rank;
  Channel channel;
};

// Packed operands, for a plan's reducer. `in` may be `out`.
struct Operands {
  const std::byte* in = nullptr;
  std::byte* out = nullptr;
  Count bytes = 0;
};

// Which operand of a reduction the received bytes are.
enum class Side : std::uint8_t { left, right };

class Plan final : public Request, private Task, private RequestListener {
 public:
  // Local work between two rounds. It may run on the service thread, and must not throw or wait.
  struct Action : Counted {
    virtual Status run() = 0;
  };

  Plan();
  ~Plan() override;

  // Takes a spare plan, or makes one. Most callers want `collective` below.
  static Ref<Plan> open(Communicator& comm, Form form);
  // Gives a filled plan its tag. Members must seal their plans on a communicator in the same order.
  void seal();
  // Says that no member has anything to send.
  void note_empty() { is_empty_ = true; }

  Communicator& comm() const { return static_cast<Communicator&>(*scope); }
  Form form() const { return form_; }

  // Instructions begin in the order in which they were added. Transfers between two ranks match in
  // that order too. Adding an instruction may throw. The plan holds the datatypes of all that it is
  // given.
  void send(Partner to, Data data);
  void receive(Partner from, Data data);
  void copy(Data from, Data to);
  void call(Ref<Action> action);
  // Like `call`, for an action that all members pass or fail alike. Its failure revokes nothing.
  void go_on_only_if(Ref<Action> condition);
  // Later instructions begin once all earlier transfers are complete. The last round ends by
  // itself.
  void end_round();

  // Makes a short message an error, as a long one always is, and passes that error on. Programs
  // often overstate the counts of a gather or a scatter, so it is not the default.
  void expect_exact_sizes() { exact_ = true; }

  // Reductions work on packed bytes, of exact sizes.
  Status bind(Operation& operation, Datatype& type, Count count);
  const Reducer& reducer() const { return *reducer_; }
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count bytes);
  // Combines a message with `in` into `out`, and ends the round. No other transfer of that round
  // may use `out`.
  void receive_and_combine(Partner from, Side side, Operands operands);

  // A round of its own, through shared memory. Not for a persistent plan.
  void share(const SharedTask& task, Algorithm algorithm = Algorithm::shared);

  // Aligned to 64 bytes, and valid as long as the plan.
  std::byte* scratch(Count bytes) { return scratch_.take(bytes); }

  // Neither fails: errors show at completion.
  void launch();
  Status start() override;
  // Waits for a launched plan, and gives its outcome.
  Status wait();

  Status query() override;
  Peer* awaited() const override { return awaited_; }
  Peer* needed() const override;

 private:
  class ReducingReceive;

  enum class Opcode : std::uint8_t {
    send,
    receive,
    copy,
    gpu_copy,
    combine,
    call,
    share,
    end_round
  };

  struct Instruction {
    Opcode opcode;
    Channel channel = Channel::collective;
    std::optional<Side> side = {};  // Set for a receive that combines the message with `source`.
    int index = 0;                  // A rank, or an index into `actions_` or `shared_`.
    Data data = {};
    Data source = {};
    const std::byte* right = nullptr;
  };

  void hold(const Data& data);
  void share_through_host(SharedTask task, Algorithm algorithm);
  bool advance_gpu_copy(const Instruction& instruction);
  void run() override;
  void advance();
  // False if the instruction must be tried again later.
  bool perform(const Instruction& instruction);
  void post_send(const Instruction& instruction);
  void post_receive(const Instruction& instruction);
  bool advance_shared(SharedOperation& operation);
  void on_complete(Request& transfer) override;
  bool is_short_receive(const Request& transfer) const;
  void abort_transfers();
  void finish();
  void dispose() override;

  std::vector<Instruction> instructions_;
  std::vector<Ref<Datatype>> layouts_;
  std::vector<Ref<Action>> actions_;
  // These three grow to the plan's need while it is filled, so running it allocates nothing.
  std::vector<std::unique_ptr<Send>> sends_;
  std::vector<std::unique_ptr<ReducingReceive>> receives_;
  std::vector<std::unique_ptr<AnySharedOperation>> shared_;
  std::unique_ptr<staging::GpuCopy> gpu_copy_;  // Made with the first instruction that needs it.
  Action* condition_ = nullptr;                 // One of `actions_`.
  std::optional<Reducer> reducer_;
  Scratch scratch_;

  Form form_ = Form::blocking;
  int tag_ = 0;
  std::size_t next_ = 0;
  std::size_t sends_in_round_ = 0;
  std::size_t receives_in_round_ = 0;
  std::size_t shared_count_ = 0;
  std::size_t most_transfers_ = 0;  // Of one kind in one round.
  int transfers_pending_ = 0;
  int failure_ = MPI_SUCCESS;
  bool is_empty_ = false;
  bool exact_ = false;
  bool truncated_ = false;
  bool refused_ = false;  // By `condition_`.
  bool advancing_ = false;
  Peer* awaited_ = nullptr;
};

// A plan's receive, which can reduce straight from the transport's buffer.
class Plan::ReducingReceive final : public Receive {
 public:
  void prepare(const Plan& plan, const Instruction& instruction) {
    plan_ = &plan;
    instruction_ = &instruction;
    consumes_ = instruction.side.has_value();
  }
  bool is_short() const { return completion.bytes < data_.bytes; }

 private:
  void store(Count offset, std::span<const std::byte> piece) override {
    if (!consumes_) return Receive::store(offset, piece);
    const std::byte* left = piece.data();
    const std::byte* right = instruction_->source.base + offset;
    if (instruction_->side == Side::right) std::swap(left, right);
    plan_->reducer().combine(left, right, data_.base + offset, std::ssize(piece));
  }

  const Plan* plan_ = nullptr;
  const Instruction* instruction_ = nullptr;
};

// The error class that a revoke or a known death gives a collective on `comm`, or MPI_SUCCESS.
// Unlike `check_intact`, it does not record that the program has been told.
inline int failure_of(const Communicator& comm) {
  if (comm.revoked()) return MPIX_ERR_REVOKED;
  return comm.failed_count() == 0 ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED;
}
[[gnu::cold]] Status explain_collective(const Communicator& comm, int code);

// Revokes `comm`, so that no member waits for this one, and gives the class for the user.
[[gnu::cold]] Status give_up_collective(Communicator& comm);

// Makes a plan with `Status fill(Plan&)`. Does not throw.
template <class Fill>
Status prepare_collective(Communicator& comm, Form form, Ref<Plan>& plan, Fill fill) {
  try {
    plan = Plan::open(comm, form);
    BULKHEAD_TRY(fill(*plan));
    plan->seal();
    return {};
  } catch (const std::bad_alloc&) {
    return give_up_collective(comm);
  }
}

// One collective in any form. The blocking one takes no `request`. Does not throw.
template <class Fill>
Status collective(Communicator& comm, Form form, Ref<Request>* request, Fill fill) {
  Ref<Plan> plan;
  BULKHEAD_TRY(prepare_collective(comm, form, plan, fill));
  if (form != Form::persistent) plan->launch();
  if (form == Form::blocking) return plan->wait();
  *request = std::move(plan);
  return {};
}

}  // namespace bulkhead
