# Built either way, so that the linters see it.
transports_without_ucx = static_library('transports_without_ucx', 'absent.cpp',
  dependencies: internal, kwargs: one_unit)

if ucx.found()
  # Only the headers: the library is loaded at run time, by the jobs that use it.
  parts += static_library('transports_ucx',
    files('endpoint.cpp', 'library.cpp', 'log.cpp', 'ucx.cpp'),
    dependencies: [internal, ucx.partial_dependency(compile_args: true, includes: true)],
    kwargs: one_unit)
else
  parts += transports_without_ucx
endif
