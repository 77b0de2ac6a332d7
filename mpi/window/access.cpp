// Put, get, accumulate and the atomics.
#include "core/staging/host_copy.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/window/active_target.hpp"
#include "mpi/window/direct.hpp"
#include "mpi/window/passive_target.hpp"

namespace bulkhead {
namespace {

using remote::Access;
using remote::Opcode;

class AccessRequest final : public Request {
 public:
  AccessRequest(Window& win, int rank) : rank_(rank) { scope = retain(win); }

  Status query() override {
    if (completion.error == MPI_SUCCESS) return {};
    const auto& win = static_cast<Window&>(*scope);
    return rank_ == MPI_PROC_NULL ? win.check_not_revoked()
                                  : win.region.members.explain(completion.error, rank_);
  }

 private:
  int rank_;
};

[[gnu::cold]] Status outside_window(const TargetBuffer& target) {
  const Window::Target& member = target.win.targets[target.rank];
  return fail(MPI_ERR_RMA_RANGE,
              "%ld elements of %ld bytes at displacement %ld (in units of %ld) do not lie within "
              "the %ld bytes of rank %d's window",
              target.count, target.type.size, target.displacement, member.unit, member.bytes,
              target.rank);
}

Status await_epoch(Window& win, int rank) {
  if (win.epoch == Window::Epoch::lock_all) return lock_at_first_use(win, rank);
  Window::Target& member = win.targets[rank];
  if (member.state != Window::TargetState::awaiting_post) {
    return win.out_of_epoch("no access epoch is open to the target", rank);
  }
  const Status status = await_post(win, rank);
  member.missed = member.missed || status.code == MPIX_ERR_PROC_FAILED;
  return status;
}

// Checks the rank, the epoch and the range. A dynamic window's range is for its owner to check.
[[gnu::always_inline]] inline Status find_range(const TargetBuffer& target,
                                                remote::TargetRange& range) {
  Window& win = target.win;
  if (!win.has_member(target.rank)) return win.bad_rank(target.rank);
  const Window::Target& member = win.targets[target.rank];
  if (member.state < Window::TargetState::open && win.epoch != Window::Epoch::fence) [[unlikely]] {
    BULKHEAD_TRY(await_epoch(win, target.rank));
  }
  Datatype& type = target.type;
  if (__builtin_mul_overflow(target.count, type.size, &range.bytes)) return outside_window(target);
  const bool in_a_row = type.is_in_a_row(target.count);
  Count low = type.true_lower_bound;
  Count span = range.bytes;
  if (!in_a_row) [[unlikely]] {
    auto footprint = type.footprint(target.count);
    if (!footprint) return outside_window(target);
    low = footprint->low;
    span = footprint->high - low;
    range.layout = &type;
  }
  Count end = 0;
  if (range.bytes > 0 &&
      (__builtin_mul_overflow(target.displacement, member.unit, &range.offset) ||
       __builtin_add_overflow(range.offset, low, &low) || __builtin_add_overflow(low, span, &end) ||
       low < 0 || (end > member.bytes && win.flavor != MPI_WIN_FLAVOR_DYNAMIC))) [[unlikely]] {
    return outside_window(target);
  }
  if (in_a_row) range.offset = low;
  win.accessed = true;
  return win.region.members.check(target.rank);
}

// An access that lies partly outside attached memory must write nothing. The target checks each
// message by itself, so the range of an access that may take several is checked beforehand.
Status check_attached(Window& win, int rank, const Access& access) {
  constexpr Count surely_one_message = 64;
  const bool writes = access.source.bytes > 0;
  if (!writes || access.range.bytes <= surely_one_message) return {};
  if (!access.range.layout && access.range.bytes <= remote::unsplit_bytes) return {};
  return win.region.origin.perform(rank, {.opcode = Opcode::check_range, .range = access.range});
}

Status start_access(Window& win, int rank, const Access& access, Request* done) {
  if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC) BULKHEAD_TRY(check_attached(win, rank, access));
  return win.region.origin.start(rank, access, done);
}

// Null unless one load or store reaches the range and nobody awaits a request.
std::byte* direct_address(Window& win, int rank, const remote::TargetRange& range,
                          const Request* done) {
  std::byte* memory = win.region.members[rank].memory;
  return memory && !range.layout && !done && range.bytes > 0 ? memory + range.offset : nullptr;
}

Status check_fits(Count bytes, Count room, const char* from, const char* to) {
  if (bytes <= room) return {};
  return fail(MPI_ERR_TRUNCATE, "the %s has %ld bytes, but the %s only %ld", from, bytes, to, room);
}

[[gnu::noinline]] Status put_data(Data source, const TargetBuffer& target, Request* done) {
  Window& win = target.win;
  if (target.rank == MPI_PROC_NULL) return win.check_not_revoked();
  remote::TargetRange range;
  BULKHEAD_TRY(find_range(target, range));
  BULKHEAD_TRY(check_fits(source.bytes, range.bytes, "origin", "target"));
  range.bytes = source.bytes;
  return start_access(win, target.rank, {Opcode::put, range, source}, done);
}

[[gnu::noinline]] Status get_data(Data result, const TargetBuffer& target, Request* done) {
  Window& win = target.win;
  if (target.rank == MPI_PROC_NULL) return win.check_not_revoked();
  remote::TargetRange range;
  BULKHEAD_TRY(find_range(target, range));
  BULKHEAD_TRY(check_fits(range.bytes, result.bytes, "target", "origin"));
  return start_access(win, target.rank, {Opcode::get, range, {}, result}, done);
}

[[gnu::always_inline]] inline Status start_update(Window& win, int rank, const Access& access,
                                                  Request* done) {
  std::byte* address = direct_address(win, rank, access.range, done);
  if (!address || !access.source.is_plain() || !access.result.is_plain() ||
      !win.region.exposed.is_contended() || !remote::fits_cpu_atomic(*access.element, address)) {
    return start_access(win, rank, access, done);
  }
  win.region.flushes.note_access(rank);
  remote::apply_to_run(access, address, access.range.bytes, access.source.base, access.result.base,
                       true);
  return {};
}

Status check_same_elements(const Datatype& type, Count count, const Datatype& target,
                           const char* name) {
  if (count == 0 || type.size == 0 || target.size == 0) return {};
  if (type.basic && target.basic && type.basic->representation == target.basic->representation) {
    return {};
  }
  return fail(MPI_ERR_TYPE, "%s and target_datatype are not made of one predefined type", name);
}

struct Operand {
  const void* address = nullptr;
  Count count = 0;
  Datatype* type = nullptr;  // Null if the call has no such operand.

  Data data() const { return type ? Data::of(address, count, *type) : Data{}; }
};

Status update_data(Operand origin, Operand result, const TargetBuffer& target, Operation& op,
                   Request* done) {
  Window& win = target.win;
  BULKHEAD_TRY(op.check_accumulate(target.type));
  if (op.code == Operation::Code::no_op) {
    if (!result.type) return fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
    origin = {};
  } else {
    BULKHEAD_TRY(check_buffer(origin.address, origin.count, origin.type, "origin_addr"));
    BULKHEAD_TRY(check_same_elements(*origin.type, origin.count, target.type, "origin_datatype"));
  }
  if (result.type) {
    BULKHEAD_TRY(check_same_elements(*result.type, result.count, target.type, "result_datatype"));
  }
  if (target.rank == MPI_PROC_NULL) return win.check_not_revoked();
  Access access{result.type ? Opcode::fetch_update : Opcode::update,
                {},
                origin.data(),
                result.data(),
                &op,
                target.type.basic};
  BULKHEAD_TRY(find_range(target, access.range));
  if (result.type) {
    BULKHEAD_TRY(check_fits(access.range.bytes, access.result.bytes, "target", "result"));
  }
  if (origin.type) {
    BULKHEAD_TRY(check_fits(access.source.bytes, access.range.bytes, "origin", "target"));
    if (result.type && access.source.bytes < access.range.bytes) {
      // All of the target is fetched, though only its start is updated.
      BULKHEAD_TRY(win.region.origin.perform(target.rank, {Opcode::fetch_update,
                                                           access.range,
                                                           {},
                                                           access.result,
                                                           &Operation::named(MPI_NO_OP),
                                                           access.element}));
    }
    access.range.bytes = access.source.bytes;
  }
  return start_update(win, target.rank, access, done);
}

// Failures of processes show when the request completes.
template <class Start>
Status with_request(Window& win, int rank, Ref<Request>& request, Start start) {
  auto made = make<AccessRequest>(win, rank);
  const Status status = start(made.get());
  if (!status.ok() && status.code != MPIX_ERR_PROC_FAILED && status.code != MPIX_ERR_REVOKED) {
    return status;
  }
  if (made->phase() == Request::Phase::inactive) {
    made->begin();
    made->complete(status.code);
  }
  request = std::move(made);
  return {};
}

Status check_one_element(const Datatype& type) {
  if (type.basic && type.size == type.basic->size && type.true_lower_bound == 0) return {};
  return fail(MPI_ERR_TYPE, "datatype must be a predefined type");
}

[[gnu::noinline]] Status fetch_and_update(const void* origin_addr, void* result_addr,
                                          Datatype& datatype, int target_rank, Count target_disp,
                                          Operation& op, Window& win) {
  BULKHEAD_TRY(check_one_element(datatype));
  BULKHEAD_TRY(op.check_accumulate(datatype));
  if (target_rank == MPI_PROC_NULL) return win.check_not_revoked();
  BULKHEAD_TRY(check_buffer(result_addr, 1, &datatype, "result_addr"));
  Access access{Opcode::fetch_update, {}, {}, Data::of(result_addr, 1, datatype), &op,
                datatype.basic};
  if (op.code != Operation::Code::no_op) {
    BULKHEAD_TRY(check_buffer(origin_addr, 1, &datatype, "origin_addr"));
    access.source = Data::of(origin_addr, 1, datatype);
  }
  BULKHEAD_TRY(find_range({win, target_rank, target_disp, 1, datatype}, access.range));
  return start_update(win, target_rank, access, nullptr);
}

}  // namespace

namespace api {

// The calls with a direct path are inlined into their entry points.
[[gnu::always_inline]] inline Status put(const void* origin_addr, Count origin_count,
                                         Datatype& origin_datatype, int target_rank,
                                         Count target_disp, Count target_count,
                                         Datatype& target_datatype, Window& win) {
  if (std::byte* address =
          ready_address({win, target_rank, target_disp, target_count, target_datatype},
                        origin_count, origin_datatype)) [[likely]] {
    win.region.flushes.note_access(target_rank);
    remote::copy_bytes(address, origin_addr, origin_count * origin_datatype.size);
    return {};
  }
  return put_data(Data::of(origin_addr, origin_count, origin_datatype),
                  {win, target_rank, target_disp, target_count, target_datatype}, nullptr);
}

Status rput(const void* origin_addr, Count origin_count, Datatype& origin_datatype, int target_rank,
            Count target_disp, Count target_count, Datatype& target_datatype, Window& win,
            Ref<Request>& request) {
  return with_request(win, target_rank, request, [&](Request* done) {
    return put_data(Data::of(origin_addr, origin_count, origin_datatype),
                    {win, target_rank, target_disp, target_count, target_datatype}, done);
  });
}

[[gnu::always_inline]] inline Status get(void* origin_addr, Count origin_count,
                                         Datatype& origin_datatype, int target_rank,
                                         Count target_disp, Count target_count,
                                         Datatype& target_datatype, Window& win) {
  if (std::byte* address =
          ready_address({win, target_rank, target_disp, target_count, target_datatype},
                        origin_count, origin_datatype)) [[likely]] {
    win.region.flushes.note_access(target_rank);
    remote::copy_bytes(origin_addr, address, origin_count * origin_datatype.size);
    return {};
  }
  return get_data(Data::of(origin_addr, origin_count, origin_datatype),
                  {win, target_rank, target_disp, target_count, target_datatype}, nullptr);
}

Status rget(void* origin_addr, Count origin_count, Datatype& origin_datatype, int target_rank,
            Count target_disp, Count target_count, Datatype& target_datatype, Window& win,
            Ref<Request>& request) {
  return with_request(win, target_rank, request, [&](Request* done) {
    return get_data(Data::of(origin_addr, origin_count, origin_datatype),
                    {win, target_rank, target_disp, target_count, target_datatype}, done);
  });
}

Status accumulate(const void* origin_addr, Count origin_count, Datatype& origin_datatype,
                  int target_rank, Count target_disp, Count target_count, Datatype& target_datatype,
                  Operation& op, Window& win) {
  return update_data({origin_addr, origin_count, &origin_datatype}, {},
                     {win, target_rank, target_disp, target_count, target_datatype}, op, nullptr);
}

Status raccumulate(const void* origin_addr, Count origin_count, Datatype& origin_datatype,
                   int target_rank, Count target_disp, Count target_count,
                   Datatype& target_datatype, Operation& op, Window& win, Ref<Request>& request) {
  return with_request(win, target_rank, request, [&](Request* done) {
    return update_data({origin_addr, origin_count, &origin_datatype}, {},
                       {win, target_rank, target_disp, target_count, target_datatype}, op, done);
  });
}

Status get_accumulate(const void* origin_addr, Count origin_count, Datatype* origin_datatype,
                      void* result_addr, Count result_count, Datatype& result_datatype,
                      int target_rank, Count target_disp, Count target_count,
                      Datatype& target_datatype, Operation& op, Window& win) {
  return update_data({origin_addr, origin_count, origin_datatype},
                     {result_addr, result_count, &result_datatype},
                     {win, target_rank, target_disp, target_count, target_datatype}, op, nullptr);
}

Status rget_accumulate(const void* origin_addr, Count origin_count, Datatype* origin_datatype,
                       void* result_addr, Count result_count, Datatype& result_datatype,
                       int target_rank, Count target_disp, Count target_count,
                       Datatype& target_datatype, Operation& op, Window& win,
                       Ref<Request>& request) {
  return with_request(win, target_rank, request, [&](Request* done) {
    return update_data({origin_addr, origin_count, origin_datatype},
                       {result_addr, result_count, &result_datatype},
                       {win, target_rank, target_disp, target_count, target_datatype}, op, done);
  });
}

[[gnu::always_inline]] inline Status fetch_and_op(const void* origin_addr, void* result_addr,
                                                  Datatype& datatype, int target_rank,
                                                  Count target_disp, Operation& op, Window& win) {
  if (try_fetch_add(origin_addr, result_addr, {win, target_rank, target_disp, 1, datatype}, op)) {
    win.region.flushes.note_atomic(target_rank);
    return {};
  }
  return fetch_and_update(origin_addr, result_addr, datatype, target_rank, target_disp, op, win);
}

Status compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                        Datatype& datatype, int target_rank, Count target_disp, Window& win) {
  BULKHEAD_TRY(check_one_element(datatype));
  const Family family = datatype.basic->family;
  if (family == Family::floating || family == Family::complex || family == Family::pair) {
    return fail(MPI_ERR_TYPE, "datatype must be an integer, logical or byte type");
  }
  if (target_rank == MPI_PROC_NULL) return win.check_not_revoked();
  BULKHEAD_TRY(check_buffer(origin_addr, 1, &datatype, "origin_addr"));
  BULKHEAD_TRY(check_buffer(compare_addr, 1, &datatype, "compare_addr"));
  BULKHEAD_TRY(check_buffer(result_addr, 1, &datatype, "result_addr"));
  const Count size = datatype.size;
  std::byte operands[remote::largest_element];
  BULKHEAD_TRY(
      copy_any_memory(Data::of(origin_addr, 1, datatype), Data::raw(operands, size), size));
  BULKHEAD_TRY(
      copy_any_memory(Data::of(compare_addr, 1, datatype), Data::raw(operands + size, size), size));
  Access access{.opcode = Opcode::compare_swap,
                .source = Data::raw(operands, 2 * size),
                .result = Data::of(result_addr, 1, datatype),
                .element = datatype.basic};
  BULKHEAD_TRY(find_range({win, target_rank, target_disp, 1, datatype}, access.range));
  return start_update(win, target_rank, access, nullptr);
}

}  // namespace api
}  // namespace bulkhead
