# The library's own sources, compiled again where they use `engine()`, which here is the running
# rank's. The simulator's files stand in for these, which use threads or the kernel.
replaced = ['hold_timer.cpp', 'kill_switch.cpp', 'liveness.cpp', 'lock.cpp', 'segment.cpp',
  'service.cpp']
simulated_engine = files('../../../core/base/object.cpp', '../../../core/base/status.cpp',
  '../../../transports/self/self.cpp')
foreach source : engine_sources
  if '@0@'.format(source).split('/')[-1] not in replaced
    simulated_engine += source
  endif
endforeach

simulation = {
  # A fortified longjmp refuses to change stacks.
  'cpp_args': ['-DBULKHEAD_SIMULATION', '-DBULKHEAD_CHECKS', '-U_FORTIFY_SOURCE'],
  'dependencies': [internal],
  'override_options': ['optimization=1', 'unity=on', 'unity_size=1000'],
  'gnu_symbol_visibility': 'hidden',
}
simulated_parts = [
  static_library('simulated_engine', simulated_engine, kwargs: simulation),
  static_library('simulated_staging', staging_sources, gpu_transfer_sources, kwargs: simulation),
  static_library('simulated_ft', ft_sources, kwargs: simulation),
  static_library('simulated_collectives', collectives_sources, kwargs: simulation),
  static_library('simulated_mpi_p2p', mpi_p2p_sources, kwargs: simulation),
]
# These are linked as they are. One that comes to use `engine()` will not link, and must move above.
foreach part : parts
  if part.name() in ['core_config', 'core_datatype', 'core_gpu', 'mpi_collective',
      'mpi_communicator', 'mpi_datatype', 'mpi_entry', 'mpi_environment', 'mpi_group', 'mpi_topology', 'mpi_ulfm']
    simulated_parts += part
  endif
endforeach

executable('simulate-engine',
  files('agreements.cpp', 'buffer.cpp', 'collectives.cpp', 'constructors.cpp', 'fiber.cpp',
    'job.cpp', 'main.cpp', 'memory.cpp', 'messages.cpp', 'network.cpp', 'outcomes.cpp',
    'program.cpp', 'rank.cpp', 'rest.cpp', 'runtime.cpp', 'segment.cpp', 'system.cpp'),
  link_with: simulated_parts,
  link_args: ['-static-libstdc++', '-Wl,--gc-sections',
    '-Wl,--wrap=clock_gettime,--wrap=sched_yield'],
  kwargs: simulation)
