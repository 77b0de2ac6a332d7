# Built either way, so that the linters see it.
transports_without_ofi = static_library('transports_without_ofi', 'absent.cpp',
  dependencies: internal, kwargs: one_unit)

if libfabric.found()
  # Only the headers: the library is loaded at run time, by the jobs that use it.
  parts += static_library('transports_ofi',
    files('endpoint.cpp', 'library.cpp', 'ofi.cpp', 'provider.cpp'),
    dependencies: [internal, libfabric.partial_dependency(compile_args: true, includes: true)],
    kwargs: one_unit)
else
  parts += transports_without_ofi
endif
