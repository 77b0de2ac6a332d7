install_data(
  'conjugate_gradients.cpp', 'hash_table.c', 'heat.c', 'heat.sbatch', 'master_workers.c',
  'planted_bug.c', 'resilient_pi.py', 'rod.f90', 'solver.c', 'solver.sbatch',
  install_dir: get_option('datadir') / 'bulkhead/examples')
