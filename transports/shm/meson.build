parts += static_library('transport_shm',
  files('cells.cpp', 'link.cpp', 'pair_link.cpp', 'pair_ring.cpp', 'pairs.cpp', 'shm.cpp',
    'single_copy.cpp'),
  dependencies: [internal], kwargs: one_unit)
