// The bodies of the kit's calls.
#include <malloc.h>

#include "core/gpu/errors.hpp"
#include "core/report/journal.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/process/world.hpp"
#include "recovery/globals.hpp"
#include "recovery/run.hpp"

namespace bulkhead::api {
namespace {

using kit::Kit;

template <class Body>
Status with_store(Communicator& comm, Body body) {
  Result<Kit*> kit = Kit::of(comm);
  return kit ? body((*kit)->store()) : kit.status();
}

Result<Kit*> kit_outside_run(Communicator& comm) {
  if (!kit::globals.run) return Kit::of(comm);
  return fail(MPI_ERR_OTHER, "MPIX_Recovery_run repairs and ends by itself");
}

Result<Kit*> begin_on_world(const Info& info) {
  if (!find_world()) return entry::not_initialized();
  const Ref<Communicator> world = retain(find_world());
  Result<Kit*> kit = Kit::begin(*world, 0, Kit::Scope::world, info);
  return kit && !*kit ? exit_unneeded() : kit;
}

// The array never gets smaller, since the program may count on a capacity above its length.
template <class Length>
Status follow_pointer(void*& array, Length& length, const Datatype& type, bool resizes,
                      Count& count, void*& base) {
  if (resizes && count > std::numeric_limits<Length>::max()) {
    return fail(MPI_ERR_TRUNCATE, "the saved length, %ld, does not fit an int", count);
  }
  if (resizes && (count > length || !array) && count > 0) {
    const auto bytes = static_cast<std::size_t>((count - 1) * type.extent + type.true_lower_bound +
                                                type.true_extent);
    void* larger =
        std::realloc(array, std::max({bytes, static_cast<std::size_t>(count * type.extent),
                                      malloc_usable_size(array)}));
    if (!larger) return fail(MPI_ERR_NO_MEM, "there is no memory for an array of %zu bytes", bytes);
    array = larger;
  }
  if (resizes) length = static_cast<Length>(count);
  count = length;
  base = array;
  return {};
}

}  // namespace

Status recovery_begin(Communicator& all, int spares, const Info& info, Ref<Communicator>& comm,
                      bool& is_replacement) {
  const Ref<Communicator> keep = retain(all);
  Result<Kit*> kit = Kit::begin(all, spares, Kit::Scope::new_communicator, info);
  if (!kit || !*kit) return kit.status();
  is_replacement = (*kit)->membership().is_replacement();
  comm = retain((*kit)->comm());
  handles.withdraw(*comm);
  return {};
}

Status recovery_begin_world(const Info& info, bool& is_replacement) {
  Result<Kit*> kit = begin_on_world(info);
  is_replacement = kit && (*kit)->membership().is_replacement();
  return kit.status();
}

Status recovery_run(MPIX_Recovery_function* run_fn, void* extra_state, const Info& info) {
  Result<Kit*> kit = begin_on_world(info);
  if (!kit) return kit.status();
  const Status status = kit::Run(**kit).until_done(run_fn, extra_state);
  // The work is lost. A program that checks no codes may well have MPI_COMM_WORLD return errors.
  return raise_on(find_object<Communicator>(MPI_COMM_SELF), status);
}

Status recovery_repair(Held<Communicator> comm) {
  Result<Kit*> kit = kit_outside_run(*comm);
  if (!kit) return kit.status();
  BULKHEAD_TRY(handles.make_room_for_recovery());
  const bool is_world = comm->predefined();
  Ref<Communicator> successor;
  const Status status = (*kit)->repair(kit::OldRequests::go_next_time, successor);
  if (successor && !is_world) comm.replace(*successor);
  return status;
}

Status recovery_end(Held<Communicator> comm) {
  Result<Kit*> kit = kit_outside_run(*comm);
  if (!kit) return kit.status();
  BULKHEAD_TRY((*kit)->end());
  comm.free();
  return {};
}

Status recovery_protect(Communicator& comm, int id, void* buf, Count count, Datatype& datatype) {
  return with_store(comm, [&](kit::Store& store) {
    store.state().protect(id, Data::of(buf, count, datatype), datatype);
    return Status{};
  });
}

Status recovery_protect_pointer(Communicator& comm, int id, void* baseptr, void* count,
                                Datatype& datatype, bool large) {
  BULKHEAD_TRY(check_pointer(baseptr, "baseptr"));
  if (datatype.extent <= 0 || datatype.true_lower_bound < 0) {
    return fail(MPI_ERR_TYPE,
                "an array needs a datatype with a positive extent and no part below 0");
  }
  void** const array = static_cast<void**>(baseptr);
  const auto locator = [=, type = &datatype](bool resizes, Count& length, void*& base) {
    return large ? follow_pointer(*array, *static_cast<Count*>(count), *type, resizes, length, base)
                 : follow_pointer(*array, *static_cast<int*>(count), *type, resizes, length, base);
  };
  return with_store(
      comm, [&](kit::Store& store) { return store.state().protect(id, locator, datatype); });
}

Status recovery_protect_dynamic(Communicator& comm, int id,
                                MPIX_Recovery_memory_function* memory_fn, void* extra_state,
                                Datatype& datatype) {
  const auto locator = [=](bool resizes, Count& count, void*& base) {
    const char* const call = this_thread.call;
    int code = MPI_SUCCESS;
    {
      const Unlocked unlocked;
      code = memory_fn(id, resizes, &count, &base, extra_state);
    }
    this_thread.call = call;
    return code == MPI_SUCCESS ? Status{}
                               : fail(code, "the memory function of buffer %d gave %d", id, code);
  };
  return with_store(
      comm, [&](kit::Store& store) { return store.state().protect(id, locator, datatype); });
}

Status recovery_protect_file(Communicator& comm, const char* filename) {
  return with_store(comm, [&](kit::Store& store) { return store.state().files.protect(filename); });
}

Status recovery_set_part(Communicator& comm, int id, int ndims, Integers array_of_sizes,
                         Integers array_of_subsizes, Integers array_of_starts, int order) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    return fail(MPI_ERR_ARG, "order is %d, and not MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
  }
  kit::Shape shape{.kind = kit::Shape::Kind::part};
  for (int each = 0; each < ndims; ++each) {
    const int dimension = order == MPI_ORDER_C ? each : ndims - 1 - each;
    shape.sizes.push_back(array_of_sizes[dimension]);
    shape.box.starts.push_back(array_of_starts[dimension]);
    shape.box.lengths.push_back(array_of_subsizes[dimension]);
  }
  if (const char* problem = shape.problem()) return fail(MPI_ERR_ARG, "%s", problem);
  return with_store(comm, [&](kit::Store& store) { return store.state().set_shape(id, shape); });
}

Status recovery_set_replicated(Communicator& comm, int id) {
  return with_store(comm, [&](kit::Store& store) {
    return store.state().set_shape(id, {.kind = kit::Shape::Kind::replicated});
  });
}

Status recovery_commit(Communicator& comm) {
  return with_store(comm, [](kit::Store& store) { return store.commit(); });
}

Status recovery_commit_if_due(Communicator& comm, bool& committed) {
  return with_store(comm, [&](kit::Store& store) { return store.commit_if_due(committed); });
}

Status recovery_flush(Communicator& comm) {
  return with_store(comm, [](kit::Store& store) { return store.flush(); });
}

Status recovery_restore(Communicator& comm, Count& version) {
  return with_store(comm, [&](kit::Store& store) {
    PhaseTimer timer;
    const Status status = store.restore(version);
    timer.record("restore");
    if (status.code == MPI_ERR_NO_MEM || gpu::is_error(status.code) || store.is_half_restored()) {
      comm.abandon_collective();
    }
    return status;
  });
}

Status recovery_read(Communicator& comm, int first_rank, int id, void* buf, Count count,
                     Datatype& datatype, Count& received) {
  return with_store(comm, [&](kit::Store& store) {
    Count bytes = 0;
    const Status status = store.read(first_rank, id, Data::of(buf, count, datatype), bytes);
    received = datatype.count_in(bytes);
    return status;
  });
}

Status recovery_get_count(Communicator& comm, int id, Datatype& datatype, Count& count) {
  return with_store(comm, [&](kit::Store& store) {
    Count bytes = 0;
    const Status status = store.saved_bytes(id, bytes);
    count = datatype.count_in(bytes);
    return status;
  });
}

Status recovery_get_first_rank(Communicator& comm, int& first_rank, int& first_size) {
  Result<Kit*> kit = Kit::of(comm);
  if (!kit) return kit.status();
  first_rank = (*kit)->membership().own_first_rank();
  first_size = (*kit)->membership().first_size();
  return {};
}

Status recovery_is_signaled(Communicator& comm, bool& flag) {
  return with_store(comm, [&](kit::Store& store) {
    flag = store.is_signaled();
    return Status{};
  });
}

}  // namespace bulkhead::api
