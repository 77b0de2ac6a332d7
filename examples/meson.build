install_data('hash_table.c', 'master_workers.c', 'planted_bug.c', 'solver.sbatch', 'solver.c', install_dir: get_option('datadir') / 'bulkhead/examples')
