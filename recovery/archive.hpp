// Checkpoints in a directory that all ranks share.
//
// Each has a folder of its own, which counts only once its manifest has been renamed into place.
// Folders are numbered in the order of their making, since versions can go back. No two writers
// share a folder, and a writer removes only lower numbers: so a rank that was given up for dead,
// and wakes, cannot spoil a later checkpoint.
#pragma once

#include <string>

#include "recovery/options.hpp"
#include "recovery/piece.hpp"

namespace bulkhead::kit {

// Both calls are collective over the crew, and are steps of a `Crew::together`. They return errors
// of communication. What went wrong on disk is printed where it is found, and is in `outcome` on
// all.
class Archive {
 public:
  Archive(const Crew& crew, const Options& options) : crew_(crew), options_(options) {}

  Status save(const Checkpoint& checkpoint, Status& outcome);
  // Loads the newest checkpoint that is whole, with the pieces of `seats`. Its version is 0 if
  // there is none, which is an error if any was refused.
  Status load(std::span<const Seat> seats, Checkpoint& checkpoint, Status& outcome);

 private:
  const Crew& crew_;
  const Options& options_;
  Count last_good_ = 0;  // The number of the folder that this process last saved or loaded.
  Count last_used_ = 0;  // The highest that it has written in, which a listing may not show yet.
};

}  // namespace bulkhead::kit
