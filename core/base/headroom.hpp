// PMIx and libevent exit or crash when they run short while starting, so we look first.
#pragma once

#include <cstddef>

#include "core/base/status.hpp"

namespace bulkhead {

bool can_open_descriptors(int count);

// MPI_ERR_NO_MEM unless so many descriptors and bytes of address space can be had now.
Status check_headroom(const char* user, int descriptors, std::size_t bytes);

}  // namespace bulkhead
