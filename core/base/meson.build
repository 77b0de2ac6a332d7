prefix_from_libdir = ''
foreach folder : get_option('libdir').split('/')
  prefix_from_libdir += '../'
endforeach

core_base = static_library('core_base',
  files(
    'descriptor.cpp', 'descriptor_passing.cpp', 'futex.cpp', 'headroom.cpp', 'kernel_file.cpp',
    'library_thread.cpp', 'memory.cpp', 'memory_check.cpp', 'no_static_destructors.cpp',
    'object.cpp', 'private_socket.cpp', 'process.cpp', 'process_id.cpp',
    'resource_limits.cpp', 'shared_segment.cpp', 'standard_streams.cpp', 'status.cpp', 'thread_state.cpp',
  ),
  cpp_args: '-DBULKHEAD_PREFIX_FROM_LIBDIR="@0@"'.format(prefix_from_libdir),
  dependencies: [internal], kwargs: one_unit)
parts += core_base
