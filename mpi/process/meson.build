parts += static_library('mpi_process', entry_points.process('calls.toml'),
  files('connect.cpp', 'line.cpp', 'meeting.cpp', 'name_service.cpp', 'port.cpp', 'spawn.cpp'),
  dependencies: [internal], kwargs: one_unit)
