# The library's own code includes only mpi-types.h, so that a new call does not rebuild all of it.
mpi_headers = custom_target('mpi_headers',
  output: ['mpi.h', 'mpi-types.h'],
  command: [python, files('../mpi/generate/generate.py'), '@OUTPUT@'],
  depend_files: files('constants.toml', 'mpi-types.h.in'),
  install: true,
  install_dir: [get_option('includedir'), false])
install_headers('mpi-ext.h')

public_headers = declare_dependency(sources: mpi_headers, include_directories: '.')
