monitor_libraries = [
  dependency('libcrypto', version: '>=3', required: get_option('monitor')),
  dependency('libpsl', required: get_option('monitor')),
  # Its header is the whole of it, inlined.
  dependency('libxxhash', version: '>=0.8', required: get_option('monitor')).partial_dependency(
    compile_args: true,
  ),
  dependency('threads'),
]
foreach needed : monitor_libraries
  if not needed.found()
    subdir_done()
  endif
endforeach

python_headers += [meson.current_source_dir() / 'replay.h']
python_structures += ['struct mon_settings', 'struct mon_policy']
python_dependencies += monitor_libraries

monitor_sources = capture_sources + files(
  'anonymity_sets.c',
  'assembly.c',
  'chunk.c',
  'clients.c',
  'control.c',
  'cryptopan.c',
  'dns_messages.c',
  'frame.c',
  'headers.c',
  'monitor.c',
  'network.c',
  'protocols/crypto.c',
  'protocols/dns.c',
  'protocols/http.c',
  'protocols/name.c',
  'protocols/quic.c',
  'protocols/tls.c',
  'spelling.c',
  'stream.c',
  'table.c',
  'tcp.c',
  'udp.c',
  'verdict.c',
  'web_messages.c',
)
# One unit, so that a packet's steps are inlined into one loop.
as_one_unit = ['unity=on', 'unity_size=64']

shared_module(
  'wireveil-monitor',
  monitor_sources,
  'replay.c',
  dependencies: [native, monitor_libraries],
  override_options: as_one_unit,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_dir,
)

if has_ports
  executable(
    'wireveil-monitor',
    monitor_sources,
    'live/main.c',
    'live/output.c',
    'live/relay.c',
    'live/rss.c',
    'live/worker.c',
    include_directories: '../../firmware/dpdk',
    dependencies: [native, monitor_libraries, dpdk],
    link_with: dpdk_program,
    override_options: as_one_unit,
    install: true,
    install_dir: package_dir,
  )
endif
