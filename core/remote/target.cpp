#include "core/remote/target.hpp"

#include "core/remote/reply.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::remote {
namespace {

// A request that names memory, taken apart.
class Incoming {
 public:
  Incoming(const Header& header, std::span<const std::byte> payload)
      : header_(header), payload_(payload), access_{.opcode = header.opcode} {}

  bool is_valid(const ExposedMemory& exposed) {
    return find_operands() && find_source() && runs_are_exposed(exposed);
  }

  void carry_out(const ExposedMemory& exposed, std::byte* result) const {
    // A target that sees this access must also see the origin's earlier ones.
    std::atomic_thread_fence(std::memory_order_release);
    Count done = 0;
    for (Count index = 0; index < runs_; ++index) {
      const Run next = run(index);
      apply_to_run(access_, exposed.locate(next.offset, next.bytes), next.bytes,
                   source_ ? source_ + done : nullptr, result ? result + done : nullptr,
                   exposed.is_contended());
      done += next.bytes;
    }
  }

 private:
  bool find_operands() {
    const Opcode opcode = header_.opcode;
    if (opcode == Opcode::put || opcode == Opcode::get || opcode == Opcode::check_range)
      return true;
    Datatype* element = access_.element = handles.find<Datatype>(header_.element);
    if (!element || !element->predefined() || element->size <= 0 ||
        element->size > largest_element) {
      return false;
    }
    if (opcode == Opcode::compare_swap) return header_.length == element->size;
    Operation* operation = access_.operation = handles.find<Operation>(header_.operation);
    return operation && operation->kernel(*element);
  }

  bool find_source() {
    auto size = static_cast<Count>(payload_.size());
    if (header_.kind == MessageKind::scatter) {
      runs_ = header_.argument;
      if (runs_ < 0 || runs_ > size / Count{sizeof(Run)}) return false;
      size -= runs_ * Count{sizeof(Run)};
    }
    if (size > 0) source_ = payload_.last(size).data();
    const Opcode opcode = header_.opcode;
    const bool only_reads =
        opcode == Opcode::get || opcode == Opcode::check_range ||
        (access_.operation && access_.operation->code == Operation::Code::no_op);
    if (only_reads) return size == 0;
    return size == Count{header_.length} * (opcode == Opcode::compare_swap ? 2 : 1);
  }

  bool runs_are_exposed(const ExposedMemory& exposed) const {
    const Datatype* element = access_.element;
    Count total = 0;
    for (Count index = 0; index < runs_; ++index) {
      const Run next = run(index);
      if (next.bytes <= 0 || next.bytes > header_.length - total) return false;
      if (element && next.bytes % element->size != 0) return false;
      if (element && !element->gapless && next.bytes != element->size) return false;
      if (!exposed.locate(next.offset, run_span(element, next.bytes))) return false;
      total += next.bytes;
    }
    return total == header_.length;
  }

  Run run(Count index) const {
    Run run{header_.argument, header_.length};
    if (header_.kind == MessageKind::scatter) {
      std::memcpy(&run, payload_.data() + index * sizeof run, sizeof run);
    }
    return run;
  }

  const Header& header_;
  std::span<const std::byte> payload_;
  Access access_;
  Count runs_ = 1;
  const std::byte* source_ = nullptr;
};

}  // namespace

void serve_request(Region* region, Link& from, const Header& header,
                   std::span<const std::byte> payload) {
  const Opcode opcode = header.opcode;
  const int rank = region ? region->members.rank_of(from.peer) : MPI_UNDEFINED;
  Incoming incoming(header, payload);
  int error = MPI_SUCCESS;
  // A member frees its region early only once that has been revoked.
  if (rank == MPI_UNDEFINED || !region->is_serving()) {
    error = MPIX_ERR_REVOKED;
  } else if (opcode <= Opcode::check_range && !incoming.is_valid(region->exposed)) {
    error = MPI_ERR_RMA_RANGE;
  }
  std::unique_ptr<Reply> reply;
  Count answer_bytes = 0;
  if (error || is_answered(opcode)) {
    answer_bytes = error == MPIX_ERR_REVOKED ? 0 : answer_size(opcode, header.length);
    if (!error) reply = Reply::try_make(header.from_region, answer_bytes);
    // An error message is small, so one large answer without memory need not end all access.
    if (!error && !reply) error = MPI_ERR_NO_MEM;
    if (error) reply = Reply::try_make(header.from_region, 0);
    if (!reply) {
      if (region) region->stop_serving();
      return;
    }
  }
  if (!error && opcode <= Opcode::get && header.kind == MessageKind::request) {
    region->keys.count_request(rank, header.argument, header.length);
  }
  if (error) {
    BULKHEAD_TRACE(rma, "region %u: error class %d for its rank %d", header.to_region, error, rank);
    reply->set_error(error, answer_bytes);
  } else if (opcode == Opcode::get && header.kind == MessageKind::request) {
    return Reply::send_from(std::move(reply), from,
                            region->exposed.locate(header.argument, header.length));
  } else if (touches_memory(opcode)) {
    incoming.carry_out(region->exposed, reply ? reply->bytes() : nullptr);
  } else if (opcode == Opcode::try_lock) {
    const int answer =
        region->locks.try_lock_for(rank, {.exclusive = (header.argument & lock_exclusive) != 0,
                                          .skips_queue = (header.argument & lock_skips_queue) != 0,
                                          .by_message = true});
    std::memcpy(reply->bytes(), &answer, sizeof answer);
  } else if (opcode == Opcode::unlock) {
    region->locks.unlock_for(rank);
  }
  if (reply) Reply::send(std::move(reply), from);
}

}  // namespace bulkhead::remote
