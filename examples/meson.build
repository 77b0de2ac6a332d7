install_data(
  'conjugate_gradients.cpp', 'gromacs.sbatch', 'hash_table.c', 'heat.c', 'heat.sbatch',
  'heat_cuda.cu', 'lammps.sbatch', 'master_workers.c', 'melt.lammps', 'planted_bug.c',
  'resilient_pi.py', 'rod.f90', 'solver.c', 'solver.sbatch', 'waves.c',
  install_dir: get_option('datadir') / 'bulkhead/examples')
