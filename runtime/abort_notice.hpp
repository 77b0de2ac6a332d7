// Carries an abort to the processes that it ends. Not every launcher does.
#pragma once

namespace bulkhead {

void start_spreading_aborts();
void stop_spreading_aborts();

}  // namespace bulkhead
