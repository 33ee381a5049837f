host = declare_dependency(
  dependencies: tables,
  include_directories: ['cpu', '../microc'],
  compile_args: ['-D_GNU_SOURCE'] + meson.get_compiler('c').get_supported_arguments(
    # What should be vectors already is; the compiler's own attempts are slower.
    '-fno-tree-vectorize',
    '-fno-tree-slp-vectorize',
    # On Skylake to Cascade Lake, a jump that touches a 32-byte boundary is decoded afresh.
    '-Wa,-mbranches-within-32B-boundaries',
  ),
)

data_plane_sources = files(
  'cpu/burst.c',
  'cpu/engines/engines.c',
  'cpu/pending.c',
)
foreach name : module_names
  subdir('cpu' / name)
endforeach
if host_machine.cpu_family() == 'x86_64'
  data_plane_sources += files(
    'cpu/engines/aes_ni.c',
    'cpu/engines/vaes.c',
    'cpu/engines/vaes512.c',
  )
endif

data_plane = static_library(
  'data_plane',
  data_plane_sources,
  dependencies: host,
  gnu_symbol_visibility: 'hidden',
)

dpdk = dependency('libdpdk', version: '>=22.11', required: get_option('dpdk'), include_type: 'system')
seccomp = dependency('libseccomp', required: get_option('dpdk'))
pcap = dependency('libpcap', required: get_option('dpdk'))
has_ports = dpdk.found() and seccomp.found() and pcap.found()
if has_ports
  dpdk_program = static_library(
    'dpdk_program',
    'dpdk/buffers.c',
    'dpdk/confine.c',
    'dpdk/links.c',
    'dpdk/port.c',
    'dpdk/program.c',
    'dpdk/sockets.c',
    c_args: get_option('harnesses') ? ['-DWV_INSTRUMENTED'] : [],
    dependencies: [host, pcap, seccomp, dpdk.partial_dependency(compile_args: true, includes: true)],
  )
  executable(
    'wireveil-nic',
    'dpdk/forwarder.c',
    'dpdk/hand_off.c',
    'dpdk/main.c',
    'dpdk/wiring.c',
    'cpu/device_file.c',
    dependencies: [host, dpdk],
    link_with: [data_plane, dpdk_program],
    install: true,
    install_dir: package_dir,
  )
endif
