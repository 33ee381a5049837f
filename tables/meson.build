generated_headers = custom_target(
  output: ['wv_aes_words.h', 'wv_module_steps.h', 'wv_modules.h', 'wv_registers.h'],
  command: [python, '-B', '-m', 'wireveil_tables.c_header', '@OUTDIR@'],
  env: {'PYTHONPATH': meson.current_source_dir()},
  build_always_stale: true,
  install: true,
  install_dir: package_dir / 'source/tables',
)
tables = declare_dependency(sources: generated_headers, include_directories: '.')

module_names = run_command(
  [python, '-B', '-c', 'from wireveil_tables.modules import NAMES; print(*NAMES)'],
  env: {'PYTHONPATH': meson.current_source_dir()},
  check: true,
).stdout().split()
import('fs').read('wireveil_tables/modules.py')  # So that a change to it configures again.

install_subdir(
  'wireveil_tables',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__'],
)
