project('survive', 'c')
mpi = dependency('bulkhead')
test('survive', find_program('mpiexec'), timeout: 120,
  args: ['-n', '4', '--inject', 'kill:rank=3,call=MPI_Comm_size',
    executable('survive', 'survive.c', dependencies: mpi)])
