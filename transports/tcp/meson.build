parts += static_library('transports_tcp',
  files('connection.cpp', 'dialer.cpp', 'event_loop.cpp', 'frame_writer.cpp', 'greeting.cpp',
    'link.cpp', 'listener.cpp', 'page_pipe.cpp', 'tcp.cpp'),
  dependencies: [internal, libevent], kwargs: one_unit)
