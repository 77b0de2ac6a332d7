doctest = dependency('doctest', required: get_option('tests'), include_type: 'system')
if doctest.found()
  foreach folder : ['unit', 'simulation', 'network', 'benchmark']
    if fs.exists(folder / 'meson.build')
      subdir(folder)
    endif
  endforeach
endif
