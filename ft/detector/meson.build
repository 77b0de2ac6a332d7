ft_detector = static_library('ft_detector',
  files('detector.cpp', 'gossip.cpp', 'node_watch.cpp', 'roster.cpp'),
  dependencies: [internal], kwargs: one_unit)
parts += ft_detector
