install_data('master_workers.c', 'solver.c', install_dir: get_option('datadir') / 'bulkhead/examples')
