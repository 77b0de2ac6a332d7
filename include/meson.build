generate = [python, files('../mpi/generate/generate.py')]

chapters = [
  'environment', 'abi', 'group', 'session', 'tool', 'p2p', 'datatype', 'collective',
  'communicator', 'topology', 'ulfm', 'window', 'io', 'process',
]
chapter_tables = []
foreach chapter : chapters
  chapter_tables += files('../mpi' / chapter / 'calls.toml')
endforeach
chapter_tables += files('../recovery/calls.toml')

# The library's own code includes only mpi-types.h, so that a new call does not rebuild all of it.
mpi_headers = custom_target('mpi_headers',
  output: ['mpi.h', 'mpi-types.h'],
  command: [generate, 'headers', '@OUTPUT@', '--depfile', '@DEPFILE@'],
  depfile: 'mpi_headers.d',
  depend_files: chapter_tables,
  install: true,
  install_dir: [get_option('includedir'), false])
install_headers('mpi-ext.h', 'mpi-recovery.hpp')

public_headers = declare_dependency(sources: mpi_headers, include_directories: '.')
