#include "mpi/session/session.hpp"

#include <strings.h>

#include "mpi/entry/entry.hpp"
#include "mpi/environment/clients.hpp"
#include "mpi/environment/error_handlers.hpp"
#include "mpi/process/world.hpp"
#include "runtime/runtime.hpp"

namespace bulkhead {
namespace {

struct ProcessSet {
  const char* name;
  Group& (*group)();
};
Group& world_group() { return find_world() ? find_world()->group() : job_group(); }
constexpr ProcessSet process_sets[] = {{"mpi://WORLD", world_group}, {"mpi://SELF", self_group}};
constexpr int process_set_count = std::size(process_sets);

Result<Group*> find_process_set(const char* name) {
  for (const ProcessSet& set : process_sets) {
    if (strcasecmp(set.name, name) == 0) return &set.group();
  }
  return fail(MPI_ERR_ARG, "no process set is named \"%s\"; there are mpi://WORLD and mpi://SELF",
              name);
}

Result<int> requested_thread_level(const Info& hints) {
  const std::string* name = hints.find("thread_level");
  if (!name) return MPI_THREAD_MULTIPLE;
  for (const int level :
       {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}) {
    if (strcasecmp(name->c_str(), thread_level_name(level)) == 0) return level;
  }
  return fail(MPI_ERR_ARG, "thread_level is \"%s\", which is no MPI_THREAD_ level", name->c_str());
}

}  // namespace

namespace api {

Status session_init(const Info& info, ErrorHandler& errhandler, Ref<Session>& session) {
  auto level = requested_thread_level(info);
  if (!level) return level.status();
  session = make<Session>(*level);
  BULKHEAD_TRY(session->set_handler(errhandler));
  // Whatever each session asks for, different threads may use different sessions at once.
  BULKHEAD_TRY(open_client(MPI_THREAD_MULTIPLE));
  keep_runtime_until_exit();
  if (job_spares() == 0 || find_world()) return {};
  close_client();
  return fail(MPI_ERR_OTHER, "spares wait in MPI_Init, so a job that has them must call it first");
}

Status session_finalize(Held<Session> session) {
  session->send_buffer.reset();
  session.free();
  close_client();
  return {};
}

Status session_get_info(Session& session, Ref<Info>& info_used) {
  info_used = make<Info>();
  info_used->set("thread_level", thread_level_name(session.thread_level));
  info_used->set("mpi_memory_alloc_kinds", memory_kinds());
  return {};
}

Status session_get_num_psets(Session& /*session*/, const Info& /*info*/, int& npset_names) {
  npset_names = process_set_count;
  return {};
}

Status session_get_nth_pset(Session& /*session*/, const Info& /*info*/, int n, int& pset_len,
                            char* pset_name) {
  if (n >= process_set_count) {
    return fail(MPI_ERR_ARG, "n is %d, but there are %d process sets", n, process_set_count);
  }
  BULKHEAD_TRY(check_array(pset_name, pset_len, "pset_name"));
  const std::string_view name = process_sets[n].name;
  copy_string(pset_name, pset_len, name);
  pset_len = static_cast<int>(name.size()) + 1;
  return {};
}

Status session_get_pset_info(Session& /*session*/, const char* pset_name, Ref<Info>& info) {
  auto group = find_process_set(pset_name);
  if (!group) return group.status();
  info = make<Info>();
  info->set("mpi_size", std::to_string((*group)->size()));
  return {};
}

Status group_from_session_pset(Session& session, const char* pset_name, Ref<Group>& newgroup) {
  auto group = find_process_set(pset_name);
  if (!group) return group.status();
  newgroup = Group::of({(*group)->members().begin(), (*group)->members().end()});
  newgroup->session = retain(session);
  return {};
}

Status session_set_errhandler(Session& session, ErrorHandler& errhandler) {
  return session.set_handler(errhandler);
}

Status session_get_errhandler(Session& session, Ref<ErrorHandler>& errhandler) {
  errhandler = retain(session.handler());
  return {};
}

Status session_call_errhandler(Session& /*session*/, int errorcode) {
  return call_error_handler(errorcode);
}

}  // namespace api
}  // namespace bulkhead
