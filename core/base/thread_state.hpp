// What the kernel says that a thread on this machine is doing.
#pragma once

namespace bulkhead {

inline constexpr char state_unknown = '?';
inline constexpr char state_gone = 'X';

// The state letter of proc(5). A process's first thread has its pid as `tid`.
char thread_state(int pid, int tid);

}  // namespace bulkhead
