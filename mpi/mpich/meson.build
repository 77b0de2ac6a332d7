mpich_generated = custom_target('mpich_generated',
  output: ['mpich-calls.cpp', 'mpich-natives.inc', 'mpich-values.inc'],
  command: [generate, 'mpich', '@OUTPUT@', '--depfile', '@DEPFILE@'],
  depfile: 'mpich_generated.d',
  depend_files: chapter_tables)

mpich_folder = get_option('libdir') / 'mpich-abi'
mpich_front_end = shared_library('mpi', mpich_generated,
  files('extensions.cpp', 'extras.cpp', 'front_end.cpp'),
  dependencies: [internal, cpp.find_library('dl', required: false)],
  link_args: ['-static-libstdc++', '-Wl,--exclude-libs,ALL'],
  soversion: 12, install: true, install_dir: mpich_folder, kwargs: one_unit)

# Debian's name for the same interface.
shared_library('mpich', files('debian_name.c'),
  link_with: mpich_front_end,
  soversion: 12, install: true, install_dir: mpich_folder, install_rpath: '$ORIGIN')

install_data('bulkhead_mpi4py.py', install_dir: mpich_folder / 'python')
