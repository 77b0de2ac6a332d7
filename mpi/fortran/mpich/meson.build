mpich_fortran_generated = custom_target('mpich_fortran_generated',
  output: ['fortran-calls.cpp', 'mpi.h', 'mpi-types.h'],
  command: [generate_fortran, 'mpich', '@OUTDIR@', '--depfile', '@DEPFILE@'],
  depend_files: chapter_tables,
  depfile: 'mpich_fortran_generated.d')

mpich_fortran = shared_library('mpifort', mpich_fortran_generated, fortran_sources,
  files('special_arguments.cpp'),
  include_directories: include_directories('../../..'),
  dependencies: [threads, cpp.find_library('dl', required: false)],
  link_with: mpich_front_end, soversion: 12, install_dir: mpich_folder, kwargs: fortran_options)

# Debian's name for the same interface.
shared_library('mpichfort', files('debian_name.c'),
  link_with: mpich_fortran,
  soversion: 12, install: true, install_dir: mpich_folder, install_rpath: '$ORIGIN')
