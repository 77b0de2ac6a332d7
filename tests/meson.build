doctest = dependency('doctest', required: get_option('tests'), include_type: 'system')
if doctest.found()
  foreach folder : ['unit', 'simulation', 'network', 'benchmark']
    subdir(folder)
  endforeach
endif
