parts += static_library('mpi_topology', entry_points.process('calls.toml'),
  files('cartesian.cpp', 'dimensions.cpp', 'distributed_graph.cpp', 'graph.cpp', 'neighbours.cpp',
    'topology.cpp'),
  dependencies: [internal], kwargs: one_unit)
