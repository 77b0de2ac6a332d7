// Built with MPICH's mpicxx, so it loads MPICH's own library of the removed C++ bindings.
#include <mpi.h>

#include <cstdio>

static void ignore(const void* /*in*/, void* /*inout*/, int /*count*/,
                   const MPI::Datatype& /*type*/) {}

int main(int argc, char** argv) {
  MPI::Init(argc, argv);
  int sum = MPI::COMM_WORLD.Get_rank() + 1;
  MPI::COMM_WORLD.Allreduce(MPI_IN_PLACE, &sum, 1, MPI::INT, MPI::SUM);
  std::printf("sum %d, cuda %d\n", sum, MPIX_Query_cuda_support());
  if (argc > 1) MPI::Op().Init(ignore, true);
  MPI::Finalize();
}
