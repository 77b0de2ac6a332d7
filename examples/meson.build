install_data(
  'census.hpp', 'conjugate_gradients.cpp', 'gromacs.sbatch', 'hash_table.c', 'heat.c', 'heat.py',
  'heat.sbatch', 'heat_cuda.cu', 'lammps.sbatch', 'master_workers.c', 'melt.lammps',
  'particles.cpp', 'particles_plain.cpp', 'planted_bug.c', 'poisson.f90', 'poisson_plain.f90',
  'resilient_pi.py', 'rod.f90', 'solver.c', 'solver.sbatch', 'waves.c',
  install_dir: get_option('datadir') / 'bulkhead/examples')
