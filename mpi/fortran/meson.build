fortran_generated = custom_target('fortran_generated',
  output: ['fortran-calls.cpp', 'modules.f90', 'mpif.h'],
  command: [generate, 'fortran', '@OUTPUT@', '--depfile', '@DEPFILE@'],
  depfile: 'fortran_generated.d',
  depend_files: chapter_tables,
  install: true,
  install_dir: [false, false, get_option('includedir')])

# Meson cannot install the module files of an ordinary target.
fortran_modules = custom_target('fortran_modules',
  input: fortran_generated[1],
  output: ['modules.o', 'bulkhead_mpi_types.mod', 'mpi.mod', 'mpi_f08.mod', 'mpi_ext.mod',
    'mpi_f08_ext.mod'],
  command: [gfortran, '-c', '-fPIC', '-O', '-ffree-line-length-none', '-J', '@OUTDIR@', '@INPUT@',
    '-o', '@OUTPUT0@'],
  install: true,
  install_dir: [false, get_option('includedir'), get_option('includedir'), get_option('includedir'),
    get_option('includedir'), get_option('includedir')])

shared_library('mpifort_abi', fortran_generated[0], fortran_modules[0],
  files('convert.cpp', 'procedures.cpp'),
  dependencies: [internal], link_with: library,
  link_args: ['-static-libstdc++', '-Wl,--exclude-libs,ALL'],
  soversion: 1, install: true, install_rpath: '$ORIGIN', kwargs: one_unit)

foreach name : ['mpifort', 'mpif90', 'mpif77']
  install_symlink(name, pointing_to: 'mpicc', install_dir: get_option('bindir'))
endforeach
