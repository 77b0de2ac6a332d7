# These need no engine, and serve mpiexec too.
network_sockets = static_library('network_sockets',
  files('ip_address.cpp', 'endpoint_address.cpp', 'interfaces.cpp'),
  dependencies: [internal], kwargs: one_unit)
transports_network = static_library('transports_network',
  files('network_transport.cpp', 'wakeup_thread.cpp', 'stall.cpp', 'dormancy.cpp'),
  dependencies: [internal], kwargs: one_unit)
parts += [transports_network, network_sockets]
