parts += static_library('core_remote',
  files('access.cpp', 'channels.cpp', 'exports.cpp', 'exposed_memory.cpp',
    'flushes.cpp', 'fork_copy.cpp', 'imports.cpp', 'key_grants.cpp', 'lock_table.cpp', 'locks.cpp',
    'members.cpp', 'message_channel.cpp', 'origin.cpp', 'rdma_channel.cpp',
    'region.cpp', 'remote_memory.cpp', 'reply.cpp', 'segments.cpp', 'shareable.cpp', 'target.cpp'),
  dependencies: [internal], kwargs: one_unit)
