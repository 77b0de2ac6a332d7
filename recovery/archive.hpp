// Checkpoints in a directory that all ranks share.
//
// Each has a folder of its own, which counts only once its manifest has been renamed into place.
// No two writers share a folder, and a writer removes only lower versions: so a rank that was
// given up for dead, and wakes, cannot spoil a later checkpoint.
#pragma once

#include <string>

#include "recovery/piece.hpp"

namespace bulkhead::kit {

// Both are collective over the crew, and are steps of a `Crew::together`. They return errors of
// communication. What went wrong on disk is printed where it is found, and is in `outcome` on all.

Status save_to_disk(const Crew& crew, const std::string& directory, const Checkpoint& checkpoint,
                    Status& outcome);

// Loads the newest checkpoint that is whole, with the pieces of `seats`. Its version is 0 if there
// is none, which is an error if any was refused.
Status load_from_disk(const Crew& crew, const std::string& directory, std::span<const Seat> seats,
                      Checkpoint& checkpoint, Status& outcome);

}  // namespace bulkhead::kit
