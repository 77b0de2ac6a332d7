core_bootstrap = static_library('core_bootstrap',
  files('job.cpp', 'launcher.cpp', 'pmi2_client.cpp', 'pmix_client.cpp', 'rank_identity.cpp',
    'speak.cpp'),
  dependencies: [internal, pmix], kwargs: one_unit)
parts += core_bootstrap
