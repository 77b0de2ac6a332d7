// See mpi/foreign/services.hpp.
#include "mpi/foreign/services.hpp"

#include <algorithm>
#include <forward_list>

#include "core/datatype/operation.hpp"
#include "core/engine/communicator.hpp"
#include "core/engine/request.hpp"
#include "core/engine/tasks.hpp"
#include "core/engine/wait.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace {

using foreign::Closure;
using foreign::Services;

template <class Body>
int serve(const char* call, Body body) {
  return entry::guard(call, nullptr, {}, [&]() -> Status {
    BULKHEAD_TRY(check_initialized());
    return body();
  });
}

// Runs a closure's destructor. It is made with the closure, so that the end needs no memory.
class Disposal final : public Task {
 public:
  explicit Disposal(const Closure& closure) : closure_(closure) {}

  void run() override {
    const Closure closure = closure_;
    delete this;
    if (closure.destroy) closure.destroy(closure.state);
  }

 private:
  Closure closure_;
};

class ClosureOperation final : public Operation {
 public:
  ClosureOperation(const Closure& closure, Services::Reduce* reduce, bool commute)
      : Operation({reinterpret_cast<void (*)()>(this), call}, commute),
        closure_(closure),
        reduce_(reduce),
        disposal_(new Disposal(closure)) {}
  ~ClosureOperation() override {
    this_thread.is_service ? schedule_on_program_thread(*disposal_) : disposal_->run();
  }

 private:
  static void call(void (*address)(), void* in, void* inout, Count count, int type_handle) {
    const auto& self = *reinterpret_cast<const ClosureOperation*>(address);
    self.reduce_(self.closure_, in, inout, count,
                 reinterpret_cast<MPI_Datatype>(std::intptr_t{type_handle}));
  }

  Closure closure_;
  Services::Reduce* reduce_;
  Disposal* disposal_;
};

// A call that fails runs its copy of the behaviour last, possibly after the handler's end. So that
// refers to a record that stays, and the closure's destructor waits for the next progress.
class ClosureHandler final : public ErrorHandler {
 public:
  ClosureHandler(ObjectKind fits, const Closure& closure, Services::OnError* on_error)
      : ErrorHandler(fits, {Action::callback, record_of(closure, on_error), call}),
        disposal_(new Disposal(closure)) {}
  ~ClosureHandler() override { schedule_on_program_thread(*disposal_); }

 private:
  struct Record {
    Closure closure;
    Services::OnError* on_error;
  };
  using Address = void (*)();

  static Address record_of(const Closure& closure, Services::OnError* on_error) {
    static std::forward_list<Record> records;
    const auto found = std::find_if(records.begin(), records.end(), [&](const Record& record) {
      return record.closure.function == closure.function && record.closure.state == closure.state &&
             record.on_error == on_error;
    });
    if (found != records.end()) return reinterpret_cast<Address>(&*found);
    records.push_front({closure, on_error});
    return reinterpret_cast<Address>(&records.front());
  }

  static int call(Address address, int object_handle, int code) {
    const auto& record = *reinterpret_cast<const Record*>(address);
    record.on_error(record.closure, reinterpret_cast<void*>(std::intptr_t{object_handle}), code);
    return code;
  }

  Disposal* disposal_;
};

// Constructing it gives the handle its meaning.
struct ThrowingHandler : ErrorHandler {
  ThrowingHandler() : ErrorHandler(ObjectKind::none, {Action::returns}) {
    handles.predefine(*this, foreign::throwing_handler);
  }
} throwing_handler;

class Polling final : public Task {
 public:
  Polling(bool (*poll)(void*), void* state, MPI_Request request)
      : poll_(poll), state_(state), request_(request) {}

  void run() override {
    const Request* request = find_object<Request>(request_);
    const bool is_wanted = request_ == MPI_REQUEST_NULL || (request && request->in_flight());
    if (is_wanted && (this_thread.is_service || !poll_(state_))) {
      return schedule_on_program_thread(*this);
    }
    delete this;
  }

 private:
  bool (*poll_)(void*);
  void* state_;
  MPI_Request request_;
};

int create_closure_operation(const char* call, Closure closure, Services::Reduce* reduce,
                             int commute, MPI_Op* op) {
  return serve(call, [&]() -> Status {
    BULKHEAD_TRY(check_pointer(op, "op"));
    BULKHEAD_TRY(check_pointer(closure.function ? "" : nullptr, "the function"));
    BULKHEAD_TRY(handles.make_room());
    *op = publish<MPI_Op>(*make<ClosureOperation>(closure, reduce, commute != 0));
    return {};
  });
}

int create_closure_handler(const char* call, Closure closure, Services::OnError* on_error,
                           foreign::HandlerKind kind, MPI_Errhandler* errhandler) {
  constexpr ObjectKind kinds[] = {ObjectKind::communicator, ObjectKind::window, ObjectKind::file,
                                  ObjectKind::session};
  // Handlers may be made before MPI is initialized.
  return entry::guard(call, nullptr, {}, [&]() -> Status {
    BULKHEAD_TRY(check_pointer(errhandler, "errhandler"));
    BULKHEAD_TRY(check_pointer(closure.function ? "" : nullptr, "the function"));
    BULKHEAD_TRY(handles.make_room());
    const ObjectKind fits = kinds[static_cast<int>(kind)];
    *errhandler = publish<MPI_Errhandler>(*make<ClosureHandler>(fits, closure, on_error));
    return {};
  });
}

int visit_type_runs(const char* call, MPI_Datatype handle, Services::Visit* visit, void* state) {
  return serve(call, [&]() -> Status {
    const Datatype* type = find_object<Datatype>(handle);
    if (!type) return bad_handle(Datatype::object_kind, "datatype", handle);
    if (!type->committed) return fail(MPI_ERR_TYPE, "the datatype is not committed");
    if (type->size == 0) return {};
    type->for_each_run(0, type->size, [&](Count at, Count bytes) { visit(state, at, bytes); });
    return {};
  });
}

int start_polling(const char* call, bool (*poll)(void*), void* state, MPI_Request request) {
  return serve(call, [&]() -> Status {
    schedule_on_program_thread(*new Polling(poll, state, request));
    return {};
  });
}

void make_progress() {
  const EngineLock lock;
  if (entry::globals.client_count > 0) progress_once();
}

int abandon_collective(const char* call, MPI_Comm comm) {
  const entry::ErrorTarget target{ObjectKind::communicator, handle_value(comm),
                                  entry::abandon<Communicator>};
  return entry::guard(call, nullptr, target, [&] { return entry::out_of_memory(target); });
}

bool is_device_memory(const void* address) {
  const EngineLock lock;
  notice_gpu_driver();
  return gpu::is_device_memory(address);
}

bool is_request(int handle) {
  const EngineLock lock;
  return handles.find<Request>(handle) != nullptr;
}

foreign::LatePlace* late_place() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local foreign::LatePlace place{};
  return &place;
}

}  // namespace
}  // namespace bulkhead

constinit const bulkhead::foreign::Services bulkhead_services{bulkhead::create_closure_operation,
                                                              bulkhead::create_closure_handler,
                                                              bulkhead::visit_type_runs,
                                                              bulkhead::start_polling,
                                                              bulkhead::make_progress,
                                                              bulkhead::abandon_collective,
                                                              bulkhead::late_place,
                                                              bulkhead::is_device_memory,
                                                              bulkhead::is_request};
