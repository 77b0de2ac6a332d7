// All that generated entry points and hand-written bodies share.
#pragma once

#include "mpi/entry/checks.hpp"
#include "mpi/entry/guard.hpp"
#include "mpi/entry/views.hpp"
