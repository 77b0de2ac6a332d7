project('survive', 'c', 'cpp', 'fortran')
foreach language, source : {'c': 'survive.c', 'cpp': 'survive_cxx.cpp', 'fortran': 'survive_fortran.f90'}
  executable(source.split('.')[0], source,
    dependencies: dependency('mpi', language: language))
endforeach
