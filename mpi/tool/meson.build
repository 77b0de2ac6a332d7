parts += static_library('mpi_tool', entry_points.process('calls.toml'),
  files('categories.cpp', 'counters.cpp', 'events.cpp', 'settings.cpp', 'tool.cpp'),
  dependencies: [internal], kwargs: one_unit)
