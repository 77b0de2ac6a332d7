// How the Fortran libraries tell the C attribute calls that a value or a key is Fortran's: they
// pass the address of a member of their thread's mailbox. A profiler in between sees an ordinary
// call, and may make calls of its own. Private to the libraries of one release.
#pragma once

#include <cstdint>

namespace bulkhead::foreign {

// `is_narrow` marks the default INTEGER of the deprecated calls.
struct FortranValue {
  std::intptr_t value;
  bool is_narrow;
};

struct FortranKey {
  void (*copy)();
  void (*erase)();
  std::intptr_t state;
  bool is_narrow;
};

struct FortranMailbox {
  // As the value to set: C then gets a pointer to an integer.
  FortranValue given;
  // As the place for a value: it gets the integer, and not a pointer to it.
  void* wanted;
  // As a new key's extra state: the callbacks get a copy of it, and integers as values.
  FortranKey key;
};

}  // namespace bulkhead::foreign

extern "C" [[gnu::visibility("default")]] bulkhead::foreign::FortranMailbox*
bulkhead_fortran_mailbox();
