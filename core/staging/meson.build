staging_sources = files('copy.cpp', 'driver_search.cpp', 'gpus.cpp', 'host_copy.cpp',
  'pipeline.cpp', 'releaser.cpp')
parts += static_library('core_staging', staging_sources, dependencies: [internal], kwargs: one_unit)
