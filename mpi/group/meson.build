parts += static_library('mpi_group', entry_points.process('calls.toml'),
  files('group.cpp'),
  dependencies: [internal], kwargs: one_unit)
