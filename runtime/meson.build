parts += static_library('runtime',
  files('abort_notice.cpp', 'launcher_duty.cpp', 'runtime.cpp', 'wire_up.cpp'),
  fs.exists('network.cpp') ? files('network.cpp') : [],
  dependencies: [internal], kwargs: one_unit)
