# build.py sets the compiler and its sanitizers, and names the programs to make.
common = declare_dependency(
  include_directories: '../../host-tools/monitor',
  dependencies: [native, monitor_libraries],
)
# As in the product, each of these is one unit, which also compiles in a fraction of the time.
monitor = static_library('monitor', monitor_sources, dependencies: common, override_options: as_one_unit)
library = static_library('library', library_sources, dependencies: common, override_options: as_one_unit)

threaded = static_library('threaded', 'box.c', link_with: [monitor, data_plane], dependencies: common)
executable('threads', 'threads.c', link_with: threaded, dependencies: common)

rest = static_library(
  'rest',
  'oracle.c',
  '../../host-tools/monitor/replay.c',
  fpe_sources,
  dependencies: common,
)
oracles = [meson.get_compiler('c').find_library('resolv'), dependency('libpcap'), dependency('libssl')]
foreach name : ['capture', 'dns', 'esp', 'feeds', 'http', 'ibf', 'lispp', 'paths', 'quic', 'text', 'tls']
  executable(
    name,
    name + '.c',
    link_with: [library, rest, threaded],
    dependencies: [common, oracles],
    link_args: '-fsanitize=fuzzer',
  )
endforeach
