parts += static_library('transports_rdma',
  files('buffer_pool.cpp', 'connection.cpp', 'handshake.cpp', 'inbox.cpp', 'lent_bodies.cpp',
    'link.cpp', 'link_set.cpp', 'port.cpp', 'side_channel.cpp', 'signals.cpp', 'spare_heap.cpp',
    'starting_conditions.cpp', 'transport.cpp'),
  dependencies: internal, kwargs: one_unit)
