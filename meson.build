project('bulkhead', 'c', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: [
    'pkgconfig.relocatable=true',
    'buildtype=release', 'optimization=2', 'cpp_std=c++20', 'c_std=c99', 'libdir=lib',
    'warning_level=2', 'b_pie=true',
  ])

cpp = meson.get_compiler('cpp')
oldest_compiler = {'gcc': '11', 'clang': '14'}.get(cpp.get_id(), '0')
if cpp.version().version_compare('<' + oldest_compiler)
  error('Bulkhead needs GCC 11 or Clang 14, or later, and this is @0@ @1@. CC and CXX choose another.'
    .format(cpp.get_id(), cpp.version()))
endif
# Each is a header, a condition that it must meet, and what to say if it does not.
foreach minimum : [
  ['features.h', '__GLIBC__ * 100 + __GLIBC_MINOR__ >= 228', 'glibc 2.28'],
  ['linux/version.h', 'LINUX_VERSION_CODE >= KERNEL_VERSION(4, 18, 0)', 'the headers of Linux 4.18'],
  ['version', '_GLIBCXX_RELEASE >= 11', 'the libstdc++ of GCC 11'],
]
  if not cpp.compiles('#include <@0@>\nstatic_assert(@1@, "");'.format(minimum[0], minimum[1]),
      name: minimum[2])
    error('Bulkhead needs @0@, or later.'.format(minimum[2]))
  endif
endforeach
if not cpp.links('#include <string>\nint main(int, char** words) { return std::stoi(words[0]); }',
    args: '-static-libstdc++', name: 'static libstdc++')
  error('Bulkhead needs libstdc++.a, which RHEL and Fedora have in the package libstdc++-static.')
endif

python = find_program('python3', version: '>=3.9')
if python.version().version_compare('<3.11')
  if run_command(python, '-c', 'import tomli', check: false).returncode() != 0
    error('Before Python 3.11, Bulkhead needs the module tomli, from the package python3-tomli.')
  endif
endif

# Before glibc 2.34 these two are libraries of their own.
threads = dependency('threads')
dl = cpp.find_library('dl', required: false)
pmix = dependency('pmix', version: '>=3.2', include_type: 'system')
hwloc = dependency('hwloc', version: '>=2.1', include_type: 'system')
libevent = dependency('libevent_core', version: '>=2.1', include_type: 'system')
ucx = dependency('ucx', version: '>=1.13', method: 'pkg-config', required: get_option('ucx'),
  include_type: 'system')

libfabric = dependency('libfabric', version: '>=1.11', method: 'pkg-config',
  required: get_option('ofi'), include_type: 'system')

# These two are loaded at run time. A site's own must be found before an older one of the system's.
network_folders = []
foreach loaded : [ucx, libfabric]
  folder = loaded.found() ? loaded.get_variable(pkgconfig: 'libdir') : '/usr/lib'
  if not (folder.startswith('/usr/lib') or folder.startswith('/lib'))
    network_folders += folder
  endif
endforeach
network_rpath = ':'.join(network_folders)

add_project_arguments('-DBULKHEAD_VERSION="@0@"'.format(meson.project_version()),
  '-fno-semantic-interposition', '-fno-plt', '-fvisibility-inlines-hidden',
  '-ffunction-sections', '-fdata-sections', language: 'cpp')

# Pairing two 8-byte moves into one makes a load wait for all earlier stores, among them the slow one
# to a peer's cache line. Loops are still vectorised.
add_project_arguments(cpp.get_supported_arguments('-fno-tree-slp-vectorize', '-mprfchw'), language: 'cpp')

if get_option('checks')
  add_project_arguments('-DBULKHEAD_CHECKS', language: 'cpp')
endif

# Sets `public_headers`, a dependency that gives the generated mpi.h.
subdir('include')

internal = declare_dependency(
  include_directories: include_directories('.'), dependencies: [public_headers, threads, dl])

# Each folder is one translation unit: that builds faster, and inlines across its files.
one_unit = {
  'override_options': ['unity=on', 'unity_size=1000'],
  'gnu_symbol_visibility': 'hidden',
}
# In a unit of this size GCC reaches its limit on growth, and stops inlining the checks of arguments.
hot_unit = one_unit + {'cpp_args': cpp.get_id() == 'gcc' ? ['--param=inline-unit-growth=200'] : []}

# Each folder adds its static libraries to `parts`.
parts = []
foreach folder : [
  'core/base', 'core/config', 'core/bootstrap', 'core/report', 'core/inject', 'core/gpu',
  'core/datatype', 'core/node', 'core/engine', 'core/staging', 'core/p2p', 'core/remote',
  'transports/self', 'transports/shm', 'transports/network', 'transports/tcp', 'transports/rdma',
  'transports/ucx', 'transports/ofi', 'ft', 'ft/detector', 'ft/heartbeat', 'collectives', 'runtime',
  'mpi', 'shmem', 'recovery',
]
  subdir(folder)
endforeach

# A private C++ runtime loads faster, cannot clash with the program's, and keeps our
# `operator new` ours.
exports = meson.current_source_dir() / 'mpi/exports.map'
library = shared_library('mpi_abi',
  link_whole: parts,
  link_args: ['-static-libstdc++', '-Wl,--gc-sections', '-Wl,-z,nodelete',
    '-Wl,--wrap=__cxa_atexit', '-Wl,--version-script=' + exports],
  link_depends: exports,
  soversion: 1,
  build_rpath: network_rpath,
  install_rpath: network_rpath,
  install: true)

# The library loads it from its own folder; see core/gpu/discovery.hpp.
shared_module('bulkhead_marker', 'core/gpu/marker.c', link_args: '-nostdlib', install: true,
  override_options: ['b_sanitize=none', 'b_coverage=false'])

pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'bulkhead', description: 'Fault-tolerant MPI and OpenSHMEM',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-lmpi_abi'])
# The names that build systems try for any MPI.
foreach name : ['mpi', 'mpi-c', 'mpi-cxx']
  pkgconfig.generate(name: name, description: 'MPI, from Bulkhead', requires: 'bulkhead')
endforeach

# Sets `gfortran`, which may be a program that was not found.
subdir('mpi/fortran')
if gfortran.found()
  pkgconfig.generate(name: 'bulkhead-fortran', description: 'Fault-tolerant MPI for Fortran',
    requires: 'bulkhead', libraries: ['-L${libdir}', '-lmpifort_abi'])
  pkgconfig.generate(name: 'mpi-fort', description: 'MPI for Fortran, from Bulkhead',
    requires: 'bulkhead-fortran')
endif

summary({'UCX': ucx.found(), 'libfabric': libfabric.found(), 'Fortran': gfortran.found()},
  section: 'Optional parts', bool_yn: true)

subdir('tools')
subdir('examples')
subdir('docs/man')

# What a project that has Bulkhead as a subproject gets.
bulkhead_dep = declare_dependency(link_with: library, dependencies: [public_headers, shmem_headers])
meson.override_dependency('bulkhead', bulkhead_dep)
if meson.is_subproject()
  meson.override_find_program('mpiexec', mpiexec)
else
  subdir('tests')
endif
