// Moving a part of a view's stream between memory and the file. `data` is in the file's
// representation. Each adds what it moved to `done`, and may throw.
#pragma once

#include "mpi/io/file.hpp"

namespace bulkhead {

Status transfer_alone(File& file, Direction direction, Data data, FileRun stream, Count& done);

// Collective. When the members' runs are short and interleaved, a few members gather them and make
// long writes. All members get the same outcome, so one that is not `ready` fails the call for
// all. After an error no living member still writes the caller's bytes.
Status write_together(File& file, Status ready, Data data, FileRun stream, Count& done);

}  // namespace bulkhead
