parts += static_library('mpi_collective', entry_points.process('calls.toml'),
  files('arguments.cpp', 'movement.cpp', 'reduction.cpp'),
  dependencies: [internal], kwargs: hot_unit)
