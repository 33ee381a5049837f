native = declare_dependency(dependencies: host, include_directories: '.')

capture_sources = files('capture/link_type.c', 'capture/reader.c', 'capture/writer.c')
library_sources = files(
  '../../firmware/cpu/device_file.c',
  'capture/rewrite.c',
  'capture/sighting.c',
  'device_memory.c',
  'fpe/block_cipher.c',
  'keying/keying.c',
  'lists/exempt_map.c',
  'lists/list_text.c',
  'lists/list_trie.c',
  'lists/prefixes.c',
  'lookup/audit_text.c',
  'lookup/columns.c',
  'lookup/lookup.c',
  'lookup/pin_index.c',
  'pins/export.c',
  'pins/import.c',
  'pins/sweep.c',
)

# What bindings/ declares to Python. The headers are named as in an #include.
python_headers = [
  'capture/rewrite.h',
  'device_file.h',
  'fpe/fpe.h',
  'keying/keying.h',
  'lists/exempt_map.h',
  'lists/list_text.h',
  'lists/list_trie.h',
  'lookup/audit_text.h',
  'lookup/pin_index.h',
  'pins/records.h',
  'pins/sweep.h',
]
python_structures = ['struct wv_sighting']
python_dependencies = [native.partial_dependency(compile_args: true, includes: true)]

foreach name : module_names
  if import('fs').is_dir(name)
    subdir(name)
  endif
endforeach

shared_module(
  'wireveil',
  capture_sources,
  library_sources,
  dependencies: native,
  link_with: data_plane,
  # The reader, front end and writer are inlined into the packet loop.
  override_options: ['unity=on', 'unity_size=32'],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_dir,
)

subdir('fpe')
