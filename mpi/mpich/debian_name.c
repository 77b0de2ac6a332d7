/* This library has only a name, and a need for libmpi.so.12. */
int PMPI_Finalize(void);

__attribute__((used)) static int (*const needed)(void) = PMPI_Finalize;
