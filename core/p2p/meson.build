engine_sources += files(
  'cancel.cpp', 'deliver.cpp', 'eager.cpp', 'matching.cpp', 'point_to_point.cpp', 'probe.cpp',
  'receive.cpp', 'rendezvous_copy.cpp', 'rendezvous_read.cpp', 'send.cpp', 'stall.cpp',
  'transfer.cpp',
)
# One unit with core/node and core/engine, so that a message's whole path is inlined.
parts += static_library('core_engine', engine_sources, dependencies: [internal], kwargs: one_unit)

# Apart, so that none of it is inlined there.
gpu_transfer_sources = files('gpu_receive.cpp', 'gpu_send.cpp', 'gpu_transfer.cpp')
parts += static_library('core_p2p_gpu', gpu_transfer_sources, dependencies: [internal],
  kwargs: one_unit)
