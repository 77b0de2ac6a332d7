parts += static_library('mpi_session', entry_points.process('calls.toml'),
  files('session.cpp'),
  dependencies: [internal], kwargs: one_unit)
