parts += static_library('core_datatype',
  files('copy.cpp', 'derived.cpp', 'external32.cpp', 'gpu_memory.cpp', 'kernels.cpp', 'layout.cpp',
    'operation.cpp', 'pack.cpp', 'predefined.cpp', 'strided.cpp'),
  dependencies: [internal], kwargs: one_unit)
