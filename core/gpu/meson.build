parts += static_library('core_gpu', files('cuda.cpp', 'discovery.cpp', 'errors.cpp'),
  cpp_args: '-DBULKHEAD_MARKER="libbulkhead_marker.so"',
  dependencies: [internal], kwargs: one_unit)
