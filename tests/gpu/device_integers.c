/* For sections.f90. */
#include "gpu.h"

void* device_integers(void) { return buffer_make(DEVICE, 0, 8 * sizeof(int)).bytes; }
