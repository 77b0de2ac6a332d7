#include "core/remote/origin.hpp"

#include "core/base/checks.hpp"
#include "core/config/tuning.hpp"
#include "core/engine/wait.hpp"
#include "core/staging/host_copy.hpp"

namespace bulkhead::remote {
namespace {

bool all_fit_cpu_atomics(const Access& access, std::byte* base) {
  bool fit = fits_cpu_atomic(*access.element, nullptr);
  if (!fit) return false;
  for_each_run(access, 0, access.range.bytes, [&](Count offset, Count /*bytes*/) {
    fit = fit && fits_cpu_atomic(*access.element, offset_from(base, offset));
  });
  return fit;
}

}  // namespace

// Where the target's offset 0 is here, if loads and stores can carry out the access.
std::optional<std::byte*> Origin::mapped_base(int rank, const Access& access) {
  if (imports_.is_on_demand() && rank != members_.own_rank() && access.range.bytes > 0) {
    // A load or store must not overtake an earlier message.
    const MessageChannel* messages = channels_.messages(rank);
    return messages && !messages->is_quiet() ? std::nullopt : imports_.find(rank, access);
  }
  std::byte* const memory = members_[rank].memory;
  return memory ? std::optional(memory) : std::nullopt;
}

Status Origin::apply_to_own_memory(const Access& access) {
  std::byte* base = nullptr;
  bool first = true;
  bool is_exposed = true;
  for_each_run(access, 0, access.range.bytes, [&](Count offset, Count bytes) {
    std::byte* address = exposed_.locate(offset, run_span(access.element, bytes));
    if (std::exchange(first, false)) base = offset_from(address, -offset);
    is_exposed = is_exposed && address && address == offset_from(base, offset);
  });
  if (!is_exposed) return members_.explain(MPI_ERR_RMA_RANGE, members_.own_rank());
  if (touches_memory(access.opcode)) apply(access, base, exposed_.is_contended());
  return {};
}

bool Origin::order_allows_rdma(int rank, const Access& access) {
  const bool is_one_element = access.opcode == Opcode::put && access.range.bytes <= largest_element;
  if (is_one_element || !channels_.rdma(rank)->can_carry(access)) return false;
  MessageChannel& messages = *channels_.messages(rank);
  // A long access is worth a round trip.
  if (!messages.is_quiet() && access.range.bytes > Tuning::rma_request_bytes) {
    const std::uint64_t last = messages.started();
    messages.ask_for_confirmation();
    wait_until([&] { return messages.confirmed(last); }, {members_[rank].peer});
  }
  return messages.is_quiet();
}

void Origin::start_on_channel(int rank, const Access& access, Request* done) {
  if (RdmaChannel* const rdma = channels_.rdma(rank)) {
    if ((!keeps_order_ || order_allows_rdma(rank, access)) && rdma->try_start(access, done)) return;
    if (keeps_order_) flushes_.flush_rdma(rank, Until::remote_completion);
  }
  MessageChannel& messages = channels_.open(rank);
  // A program that never flushes must not queue without end.
  if (messages.backlog() >= Tuning::rma_backlog) {
    wait_until([&] { return messages.backlog() < Tuning::rma_backlog / 2; }, {members_[rank].peer});
  }
  messages.start(access, done);
}

[[gnu::noinline]] Status Origin::perform_through_host(int rank, const Access& access) {
  const Ref<Datatype> held_layout = retain(access.range.layout);
  const HostCopy source(access.source);
  const HostCopy result(access.result);
  Access staged = access;
  staged.source = source.data();
  staged.result = result.data();
  BULKHEAD_TRY(source.fetch());
  BULKHEAD_TRY(perform(rank, staged));
  return result.store(std::min(access.range.bytes, access.result.bytes));
}

Status Origin::start(int rank, const Access& access, Request* done) {
  BULKHEAD_CHECK(rank >= 0 && rank < members_.size());
  BULKHEAD_TRY(members_.check(rank));
  const bool own = rank == members_.own_rank();
  const std::optional<std::byte*> base = mapped_base(rank, access);
  if (access.range.bytes == 0 || (base && access.opcode == Opcode::check_range)) {
    // Nothing to do but to complete.
  } else if (access.source.on_gpu || access.result.on_gpu) {
    BULKHEAD_TRY(perform_through_host(rank, access));
  } else if (base && (own || !access.element || all_fit_cpu_atomics(access, *base))) {
    flushes_.note_access(rank);
    apply(access, *base, exposed_.is_contended() || !own);
  } else if (own) {
    BULKHEAD_TRY(apply_to_own_memory(access));
  } else if (base && access.range.layout && fits_cpu_atomic(*access.element, nullptr)) {
    // Some of its elements may be aligned, and later CPU atomics must not overtake it there.
    BULKHEAD_TRY(channels_.perform_by_message(rank, access));
    BULKHEAD_TRY(flushes_.flush(rank));
  } else {
    start_on_channel(rank, access, done);
    flushes_.note_access(rank);
    return {};
  }
  if (done) {
    done->begin();
    done->complete();
  }
  return {};
}

Status Origin::perform(int rank, const Access& access) {
  Request done;
  BULKHEAD_TRY(start(rank, access, &done));
  return members_.await(done, rank);
}

}  // namespace bulkhead::remote
