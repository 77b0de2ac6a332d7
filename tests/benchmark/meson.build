google_benchmark = dependency('benchmark', required: get_option('tests'), include_type: 'system')
if google_benchmark.found()
  executable('benchmarks',
    files(
      'datatype_benchmark.cpp',
    ),
    dependencies: [internal, google_benchmark, cpp.find_library('benchmark_main')],
    link_with: parts)
endif
