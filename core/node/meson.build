engine_sources = files('heap.cpp', 'kill_switch.cpp', 'liveness.cpp', 'outbound_copier.cpp',
  'segment.cpp')

# This needs no engine, and serves the tools too.
node_topology = static_library('node_topology', files('topology.cpp'),
  dependencies: [internal, hwloc], kwargs: one_unit)
parts += node_topology
