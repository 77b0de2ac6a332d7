mpi_p2p_sources = [
  entry_points.process('calls.toml'),
  files(
    'buffered.cpp', 'completion.cpp', 'exchange.cpp', 'globals.cpp', 'partitioned.cpp',
    'probes.cpp', 'requests.cpp', 'transfers.cpp',
  ),
]
parts += static_library('mpi_p2p', mpi_p2p_sources,
  dependencies: [internal], kwargs: hot_unit)
