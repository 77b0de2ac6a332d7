#pragma once

#include <pthread.h>

#include "core/base/status.hpp"

namespace bulkhead {

// A thread of the library's own, with all signals blocked and a small stack. Join it with pthreads.
Status start_library_thread(pthread_t& thread, const char* name, void* (*body)(void*),
                            void* argument);

}  // namespace bulkhead
