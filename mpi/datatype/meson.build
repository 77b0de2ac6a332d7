parts += static_library('mpi_datatype', entry_points.process('calls.toml'),
  files('arrays.cpp', 'constructors.cpp', 'contents.cpp', 'fortran_kinds.cpp', 'objects.cpp',
    'operations.cpp', 'packing.cpp', 'sizes.cpp'),
  dependencies: [internal], kwargs: one_unit)
