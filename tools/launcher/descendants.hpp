// All processes below this one, whatever group or session they have moved to.
#pragma once

#include <sys/types.h>

#include <vector>

namespace bulkhead {

// From now on a descendant whose parent ends becomes our child, and so stays in sight.
void adopt_orphans();

// False if there are none, not even one that has yet to be reaped.
bool signal_descendants(int number);

// These children of ours, and all that is below them.
void signal_subtrees(const std::vector<pid_t>& children, int number);
// Those in the child's subtree that are the first process of a pid namespace.
void signal_first_processes(pid_t child, int number);

// One that has ended counts until it is reaped.
bool has_children();

}  // namespace bulkhead
