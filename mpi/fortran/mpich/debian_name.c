/* This library has only a name, and a need for libmpifort.so.12. */
void pmpi_finalize_(int* ierror);

__attribute__((used)) static void (*const needed)(int*) = pmpi_finalize_;
