# intel-ipsec-mb is loaded at run time. Without it, ESP takes the card's Micro-C ciphers.
has_ipsec_mb = (
  host_machine.cpu_family() == 'x86_64' and meson.get_compiler('c').has_header('intel-ipsec-mb.h')
)
data_plane_sources += files('reassembly.c', 'steps.c', has_ipsec_mb ? 'ipsec_mb.c' : 'no_native.c')
