tool_arguments = [
  '-DBULKHEAD_LIBDIR="@0@"'.format(get_option('libdir')),
  '-DBULKHEAD_INCLUDEDIR="@0@"'.format(get_option('includedir')),
]
# Loading the C++ runtime would be a good part of a launch.
tool = {
  'cpp_args': tool_arguments,
  'link_args': ['-static-libstdc++', '-static-libgcc', '-Wl,--gc-sections'],
  'install': true,
} + one_unit

mpiexec = executable('mpiexec',
  files(
    'launcher/allocation.cpp', 'launcher/binding.cpp', 'launcher/callers_children.cpp',
    'launcher/child.cpp', 'launcher/config_file.cpp',
    'launcher/control_client.cpp', 'launcher/control_server.cpp', 'launcher/dependencies.cpp',
    'launcher/descendants.cpp', 'launcher/frame_reader.cpp', 'launcher/hand_over.cpp',
    'launcher/host_probe.cpp', 'launcher/hosts.cpp', 'launcher/input.cpp', 'launcher/job_state.cpp',
    'launcher/leftovers.cpp', 'launcher/local_ranks.cpp', 'launcher/main.cpp',
    'launcher/node_watch.cpp', 'launcher/open_descriptors.cpp',
    'launcher/options.cpp', 'launcher/other_mpis.cpp', 'launcher/output.cpp',
    'launcher/paced_input.cpp', 'launcher/placement.cpp', 'launcher/pmix_server.cpp',
    'launcher/proxy.cpp', 'launcher/rank_dealer.cpp', 'launcher/rank_environment.cpp',
    'launcher/rank_file.cpp', 'launcher/rank_output.cpp', 'launcher/rank_record.cpp',
    'launcher/rank_states.cpp',
    'launcher/relay.cpp', 'launcher/remote_ranks.cpp', 'launcher/requeue.cpp',
    'launcher/restarts.cpp', 'launcher/slurm_job.cpp', 'launcher/soft_counts.cpp',
    'launcher/status_command.cpp',
    'launcher/status_socket.cpp', 'launcher/status_text.cpp', 'launcher/supervisor.cpp',
    'launcher/system.cpp', 'launcher/text_file.cpp', 'launcher/this_machine.cpp',
    'launcher/wording.cpp',
  ),
  dependencies: [internal, pmix, hwloc],
  link_with: [network_sockets, node_topology, core_inject, core_report, core_bootstrap, core_config, core_base],
  kwargs: tool)
executable('bulkhead-info', 'info.cpp', 'site_check.cpp',
  dependencies: [internal, pmix],
  link_with: [network_sockets, node_topology, core_bootstrap, core_config, core_base],
  install_rpath: network_rpath,
  kwargs: tool + {'cpp_args': tool_arguments + ['-DBULKHEAD_HAS_UCX=@0@'.format(ucx.found().to_int()),
    '-DBULKHEAD_HAS_OFI=@0@'.format(libfabric.found().to_int())]})
executable('bulkhead-checkpoint', checkpoint_command_sources,
  dependencies: [internal], link_with: [core_config, core_base], kwargs: tool)
executable('mpicc', 'compiler_wrapper.cpp',
  include_directories: include_directories('..'), kwargs: tool)
foreach abi : ['mpich', 'ompi']
  executable('bulkhead-@0@-abi'.format(abi), 'front_end_command.cpp',
    include_directories: include_directories('..'),
    kwargs: tool + {'cpp_args': tool_arguments + ['-DFRONT_END=@0@_front_end'.format(abi)]})
endforeach
# The loader gives an auditor a C library of its own, which no sanitizer's runtime can share.
# It needs the C library only on a CPU for which bare_files.hpp has no system call.
bare = ['-fno-stack-protector', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS']
shared_module('redirect', 'redirect.cpp', 'bare_strings.c', name_prefix: '',
  include_directories: include_directories('..'),
  cpp_args: [bare, '-fno-exceptions'], c_args: [bare, '-ffreestanding'],
  link_args: ['-nostdlib', '-Wl,--no-undefined', host_machine.cpu_family() in ['x86_64', 'aarch64'] ? [] : '-lc'],
  override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false'],
  gnu_symbol_visibility: 'hidden',
  install: true, install_dir: get_option('libdir') / 'bulkhead')

foreach name, target : {
  'mpirun': 'mpiexec', 'oshrun': 'mpiexec', 'bulkhead-status': 'mpiexec',
  'mpicxx': 'mpicc', 'mpic++': 'mpicc', 'oshcc': 'mpicc', 'oshcxx': 'mpicc',
}
  install_symlink(name, pointing_to: target, install_dir: get_option('bindir'))
endforeach

executable('bulkhead-probe', 'probe.c',
  dependencies: public_headers, link_with: library,
  install: true, install_dir: 'libexec', install_rpath: '$ORIGIN/../' + get_option('libdir'))
install_data('sweep.py',
  rename: 'bulkhead-sweep', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
custom_target(output: 'bulkhead-report',
  command: [python, '-m', 'zipapp', meson.current_source_dir() / 'report',
    '--python=/usr/bin/env python3', '--output=@OUTPUT@'],
  depend_files: files('report/__main__.py', 'report/failures.py', 'report/journal.py',
    'report/perfetto.py', 'report/report_format.py', 'report/requeues.py', 'report/summary.py',
    'report/timeline.py'),
  install: true, install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')

configure_file(input: 'modulefile.in', output: 'bulkhead',
  configuration: {'version': meson.project_version(), 'libdir': get_option('libdir')},
  install_dir: 'share/modulefiles')
install_data('valgrind.supp', install_dir: get_option('datadir') / 'bulkhead')
