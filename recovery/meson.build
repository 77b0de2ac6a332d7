# These need no engine.
disk_format = files('checkpoint_file.cpp', 'computation_name.cpp', 'folder.cpp', 'manifest.cpp')

parts += static_library('recovery',
  entry_points.process('calls.toml'), disk_format,
  files('archive.cpp', 'archive_loading.cpp', 'archive_saving.cpp', 'calls.cpp', 'claim.cpp',
    'commit_schedule.cpp', 'computation.cpp', 'derived.cpp', 'directories.cpp', 'disk_changes.cpp',
    'disk_writer.cpp', 'erasure_code.cpp', 'escape.cpp', 'exception_table.cpp', 'exchange.cpp',
    'globals.cpp', 'homes.cpp', 'hooks.cpp', 'inventory.cpp', 'kit.cpp', 'late_deaths.cpp',
    'membership.cpp', 'options.cpp', 'output_files.cpp', 'parity.cpp', 'piece.cpp',
    'piece_index.cpp', 'placement.cpp', 'protected_state.cpp', 'replacements.cpp',
    'restoration.cpp', 'run.cpp', 'shape.cpp', 'signals.cpp', 'store.cpp', 'store_commit.cpp',
    'store_restore.cpp'),
  dependencies: [internal], kwargs: one_unit)

checkpoint_command_sources = disk_format + files('checkpoint_command.cpp')

install_data('python/bulkhead/__init__.py', 'python/bulkhead/_kit.py', 'python/bulkhead/_state.py',
  'python/bulkhead/futures.py', 'python/bulkhead/py.typed', 'python/bulkhead/recovery.py',
  install_dir: get_option('libdir') / 'bulkhead/python/bulkhead')
