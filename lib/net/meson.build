net_sources = files(
  'address.c',
  'allocator.c',
  'conn.c',
  'dialer.c',
  'fork_gate.c',
  'listener.c',
  'loop.c',
  'race.c',
  'resolve.c',
  'socket.c',
  'timed.c',
  'tls.c',
  'tls_client.c',
  'tls_context.c',
  'transport.c',
)

weir_net = library('weir-net', net_sources, dependencies: [weir_dep, openssl],
                   kwargs: library_defaults)
weir_net_dep = declare_dependency(link_with: weir_net, dependencies: weir_dep)
meson.override_dependency('weir-net', weir_net_dep)
pkgconfig.generate(weir_net, requires: weir,
                   description: 'Pools of TCP, Unix and TLS connections for Weir')
install_headers('../../include/weir/net.h', '../../include/weir/transport.h', subdir: 'weir')
