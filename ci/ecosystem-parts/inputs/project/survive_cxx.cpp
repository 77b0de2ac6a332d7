// The same program, to be compiled as C++.
#include "survive.c"  // NOLINT(bugprone-suspicious-include)
