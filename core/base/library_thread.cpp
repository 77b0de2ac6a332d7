#include "core/base/library_thread.hpp"

#include <csignal>
#include <cstring>

#include "core/base/standard_streams.hpp"

namespace bulkhead {

Status start_library_thread(pthread_t& thread, const char* name, void* (*body)(void*),
                            void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sigset_t all_signals, before;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &before);  // For the thread to inherit.
  // The program's thread-local variables come out of this too; where they do not fit, the
  // system's default size is used.
  std::size_t default_stack = 0;
  pthread_attr_getstacksize(&attributes, &default_stack);
  pthread_attr_setstacksize(&attributes, std::size_t{1} << 20);
  int error = pthread_create(&thread, &attributes, body, argument);
  if (error == EINVAL) {
    pthread_attr_setstacksize(&attributes, default_stack);
    error = pthread_create(&thread, &attributes, body, argument);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) return fail(MPI_ERR_NO_MEM, "cannot start a thread: %s", std::strerror(error));
  const StandardStreamsGuard guard;  // The name is written to a file in /proc.
  pthread_setname_np(thread, name);
  return {};
}

}  // namespace bulkhead
