doctest_main = static_library('doctest_main', 'main.cpp', dependencies: doctest,
  override_options: ['optimization=0'])

executable('unit-tests',
  files(
    'base_test.cpp',
    'commit_test.cpp',
    'copy_test.cpp',
    'datatype_test.cpp',
    'descriptor_passing_test.cpp',
    'page_size_test.cpp',
    'resource_limits_test.cpp',
    'copy_placement_test.cpp',
  ),
  dependencies: [internal, doctest], link_with: [doctest_main, parts],
  link_args: '-static-libstdc++',
  override_options: ['unity=on', 'unity_size=1000', 'optimization=0'])

executable('misuse', 'misuse.cpp', '../../core/base/status.cpp',
  cpp_args: '-DBULKHEAD_CHECKS', dependencies: internal, link_args: '-Wl,--gc-sections',
  override_options: ['optimization=0'])
