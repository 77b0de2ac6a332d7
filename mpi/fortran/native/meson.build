fortran_generated = custom_target('fortran_generated',
  output: ['fortran-calls.cpp', 'modules.f90', 'mpif.h', 'mpif-ext.h', 'mpif-f2018.h'],
  command: [generate_fortran, 'native', '@OUTDIR@', '--depfile', '@DEPFILE@'],
  depend_files: chapter_tables,
  depfile: 'fortran_generated.d',
  install: true,
  install_dir: [false, false, get_option('includedir'), get_option('includedir'),
    get_option('includedir')])
# mpifort searches this folder first, unless it is asked for an older standard.
install_symlink('mpif.h', pointing_to: '../mpif-f2018.h',
  install_dir: get_option('includedir') / 'bulkhead-f2018')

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

fortran_library = shared_library('mpifort_abi',
  fortran_generated[0], fortran_modules[0], fortran_sources, fortran_section_sources,
  files('../recovery.cpp', 'special_arguments.cpp'),
  dependencies: [internal], link_with: library, soversion: 1, kwargs: fortran_options)

foreach name : ['mpifort', 'mpif90', 'mpif77']
  install_symlink(name, pointing_to: 'mpicc', install_dir: get_option('bindir'))
endforeach
