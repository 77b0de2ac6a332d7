collectives_sources = files(
  'alltoall.cpp', 'broadcast.cpp', 'call_check.cpp', 'choice.cpp', 'collective_buffer.cpp',
  'collectives.cpp', 'communicator_state.cpp', 'derive.cpp', 'gather.cpp', 'operations.cpp',
  'plan.cpp', 'reduce.cpp', 'reduce_scatter.cpp', 'runner.cpp', 'setup_message.cpp',
)
parts += static_library('collectives', collectives_sources,
  dependencies: [internal], kwargs: hot_unit)
