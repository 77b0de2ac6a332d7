parts += static_library('mpi_entry', files('checks.cpp', 'error_classes.cpp', 'guard.cpp'),
  dependencies: [internal], kwargs: one_unit)
