// Error classes, codes and strings, with those that the program adds.
#include "mpi/environment/errors.hpp"

#include <cstdio>
#include <string>
#include <vector>

#include "mpi/entry/entry.hpp"
#include "mpi/entry/error_classes.hpp"
#include "mpi/environment/globals.hpp"

namespace bulkhead {
namespace {

constexpr int first_added_code = MPI_ERR_LASTCODE + 1;

AddedError* find_added(int code) {
  if (code < first_added_code || code > environment_globals.last_used_code) return nullptr;
  AddedError& added = environment_globals.added_errors[code - first_added_code];
  return added.error_class == MPI_SUCCESS ? nullptr : &added;
}

AddedError& add_error() {
  AddedError& added = environment_globals.added_errors.emplace_back();
  ++environment_globals.last_used_code;
  return added;
}

Status remove_error(int code) {
  AddedError& added = *find_added(code);
  if (added.has_text) return fail(MPI_ERR_ARG, "%d still has a string; remove that first", code);
  added = {};
  while (!environment_globals.added_errors.empty() &&
         environment_globals.added_errors.back().error_class == MPI_SUCCESS) {
    environment_globals.added_errors.pop_back();
    --environment_globals.last_used_code;
  }
  return {};
}

bool is_added_class(int code) {
  const AddedError* added = find_added(code);
  return added && added->error_class == code;
}

Status not_added(int code, const char* what) {
  return fail(MPI_ERR_ARG, "%d is not an error %s that the program added", code, what);
}

Status unknown_code(int code) { return fail(MPI_ERR_ARG, "%d is not an error code", code); }

}  // namespace

const int& last_used_error_code() { return environment_globals.last_used_code; }

namespace api {

Status error_class(int errorcode, int& errorclass) {
  const AddedError* added = find_added(errorcode);
  if (!added && !error_class_name(errorcode)) return unknown_code(errorcode);
  errorclass = added ? added->error_class : class_of_code(errorcode);
  return {};
}

Status error_string(int errorcode, char* string, int& resultlen) {
  if (const AddedError* added = find_added(errorcode)) {
    resultlen = copy_string(string, MPI_MAX_ERROR_STRING, added->text);
    return {};
  }
  const char* name = error_class_name(errorcode);
  if (!name) return unknown_code(errorcode);
  resultlen =
      std::snprintf(string, MPI_MAX_ERROR_STRING, "%s: %s", name, error_class_text(errorcode));
  return {};
}

Status add_error_class(int& errorclass) {
  AddedError& added = add_error();
  errorclass = added.error_class = environment_globals.last_used_code;
  return {};
}

Status add_error_code(int errorclass, int& errorcode) {
  if (errorclass == MPI_SUCCESS || (!error_class_name(errorclass) && !is_added_class(errorclass))) {
    return fail(MPI_ERR_ARG, "%d is not an error class", errorclass);
  }
  add_error().error_class = errorclass;
  errorcode = environment_globals.last_used_code;
  return {};
}

Status add_error_string(int errorcode, const char* string) {
  AddedError* added = find_added(errorcode);
  if (!added) return not_added(errorcode, "code");
  if (strnlen(string, MPI_MAX_ERROR_STRING + 1) > MPI_MAX_ERROR_STRING) {
    return fail(MPI_ERR_ARG, "the string has over %d characters", MPI_MAX_ERROR_STRING);
  }
  added->text = string;
  added->has_text = true;
  return {};
}

Status remove_error_string(int errorcode) {
  AddedError* added = find_added(errorcode);
  if (!added) return not_added(errorcode, "code");
  if (!std::exchange(added->has_text, false)) {
    return fail(MPI_ERR_ARG, "%d has no string", errorcode);
  }
  added->text.clear();
  return {};
}

Status remove_error_code(int errorcode) {
  if (!find_added(errorcode) || is_added_class(errorcode)) return not_added(errorcode, "code");
  return remove_error(errorcode);
}

Status remove_error_class(int errorclass) {
  if (!is_added_class(errorclass)) return not_added(errorclass, "class");
  for (int code = errorclass + 1; code <= environment_globals.last_used_code; ++code) {
    const AddedError* added = find_added(code);
    if (added && added->error_class == errorclass) {
      return fail(MPI_ERR_ARG, "the class %d still has the code %d", errorclass, code);
    }
  }
  return remove_error(errorclass);
}

}  // namespace api
}  // namespace bulkhead
