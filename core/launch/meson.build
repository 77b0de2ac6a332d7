core_launch = static_library('core_launch',
  files(
    'abort.cpp', 'call_names.cpp', 'call_sites.cpp', 'inject.cpp', 'inject_plan.cpp', 'job.cpp',
    'pmix_client.cpp', 'report.cpp', 'settings.cpp', 'settings_table.cpp', 'speak.cpp', 'words.cpp',
  ),
  dependencies: [internal, pmix],
  kwargs: one_unit)
parts += core_launch
