// The local calls: group, hints, name, attributes, error handler and failures.
#include "mpi/window/properties.hpp"

#include "core/base/memory.hpp"
#include "core/engine/wait.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/clients.hpp"
#include "mpi/environment/error_handlers.hpp"
#include "mpi/ulfm/failures.hpp"

namespace bulkhead {
namespace {

struct WindowHint {
  const char* key;
  const char* default_value;
  bool is_flag;
};
constexpr WindowHint window_hints[] = {
    {"no_locks", "false", true},
    {"accumulate_ordering", "rar,raw,war,waw", false},
    {"accumulate_ops", "same_op_no_op", false},
    {"mpi_accumulate_granularity", "0", false},
    {"same_size", "false", true},
    {"same_disp_unit", "false", true},
    {"alloc_shared_noncontig", "false", true},
};

void* predefined_window_attribute(Window& win, int keyval, bool& found) {
  found = true;
  switch (keyval) {
    case MPI_WIN_BASE:
      return win.base;
    case MPI_WIN_SIZE:
      return &win.bytes;
    case MPI_WIN_DISP_UNIT:
      return &win.unit;
    case MPI_WIN_CREATE_FLAVOR:
      return &win.flavor;
    case MPI_WIN_MODEL:
      return &win.model;
    default:
      found = false;
      return nullptr;
  }
}

}  // namespace

void apply_hints(Window& win, const Info& hints) {
  const bool creating = !win.hints;
  Ref<Info> kept = creating ? make<Info>() : win.hints->copy();
  for (const WindowHint& hint : window_hints) {
    if (creating) kept->set(hint.key, hint.default_value);
    const std::string* value = hints.find(hint.key);
    if (!value) continue;
    const bool is_on = hint.is_flag && hints.flag(hint.key, kept->flag(hint.key));
    kept->set(hint.key, !hint.is_flag ? *value : is_on ? "true" : "false");
  }
  kept->set("mpi_memory_alloc_kinds", memory_kinds(true));
  win.hints = std::move(kept);
}

namespace api {

Status win_get_group(Window& win, Ref<Group>& group) {
  group = retain(win.comm().group());
  return {};
}

Status win_set_info(Window& win, const Info& info) {
  apply_hints(win, info);
  return {};
}

Status win_get_info(Window& win, Ref<Info>& info_used) {
  info_used = win.hints->copy();
  return {};
}

Status win_set_name(Window& win, const char* win_name) {
  win.name = object_name(win_name);
  return {};
}

Status win_get_name(Window* win, char* win_name, int& resultlen) {
  resultlen = copy_string(win_name, MPI_MAX_OBJECT_NAME, win ? win->name : "MPI_WIN_NULL");
  return {};
}

Status win_set_attr(Window& win, int win_keyval, void* attribute_val) {
  return set_attribute(win, win.attributes, win_keyval, attribute_val);
}

Status win_get_attr(Window& win, int win_keyval, void* attribute_val, bool& flag) {
  BULKHEAD_TRY(check_pointer(attribute_val, "attribute_val"));
  void*& value = *static_cast<void**>(attribute_val);
  void* predefined = predefined_window_attribute(win, win_keyval, flag);
  if (!flag) return get_attribute(win, win.attributes, win_keyval, value, flag);
  value = predefined;
  return {};
}

Status win_delete_attr(Window& win, int win_keyval) {
  return delete_attribute(win, win.attributes, win_keyval);
}

Status win_set_errhandler(Window& win, ErrorHandler& errhandler) {
  return win.set_handler(errhandler);
}

Status win_get_errhandler(Window& win, Ref<ErrorHandler>& errhandler) {
  errhandler = retain(win.handler());
  return {};
}

Status win_call_errhandler(Window& /*win*/, int errorcode) { return call_error_handler(errorcode); }

Status win_revoke(Window& win) {
  win.comm().revoke();
  return {};
}

Status win_is_revoked(Window& win, bool& flag) {
  progress_once();
  flag = win.comm().revoked();
  return {};
}

Status win_get_failed(Window& win, Ref<Group>& failed) {
  return comm_get_failed(win.comm(), failed);
}

}  // namespace api
}  // namespace bulkhead
