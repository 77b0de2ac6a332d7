parts += static_library('core_remote',
  files('access.cpp', 'exposure.cpp', 'lock_table.cpp', 'locking.cpp', 'memory_budget.cpp',
    'origin.cpp', 'region.cpp', 'target.cpp'),
  dependencies: [internal], kwargs: one_unit)
