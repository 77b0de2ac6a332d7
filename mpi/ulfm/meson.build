parts += static_library('mpi_ulfm',
  entry_points.process('calls.toml'), files('agreements.cpp', 'failures.cpp'),
  dependencies: [internal], kwargs: one_unit)
