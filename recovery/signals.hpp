// The signals that ask for a checkpoint on disk. Their handlers only count, and stay for good: a
// signal that comes while the job is ending should not kill it.
#pragma once

namespace bulkhead::kit {

// The one that the launcher sends before a requeue, or 0.
int save_signal();

// Takes over `disk_signal`, unless that is 0, and the launcher's.
void catch_checkpoint_signals(int disk_signal);
// For a spare of the whole job, which gets them too but does not know the program's choice.
void outlive_checkpoint_signals();

}  // namespace bulkhead::kit
