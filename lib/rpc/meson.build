rpc_sources = files(
  'call.c',
  'channel.c',
  'client.c',
  'crew.c',
  'ending.c',
  'endpoint.c',
  'failure.c',
  'format.c',
  'framer.c',
  'link.c',
  'outbox.c',
  'outgoing.c',
  'pack.c',
  'peer.c',
  'receiving.c',
  'request.c',
  'routing.c',
  'sending.c',
  'server.c',
  'stock.c',
  'token.c',
  'unpack.c',
)

weir_rpc = library('weir-rpc', rpc_sources, dependencies: [weir_net_dep, mpack],
                   kwargs: library_defaults)
weir_rpc_dep = declare_dependency(link_with: weir_rpc, dependencies: weir_net_dep)
meson.override_dependency('weir-rpc', weir_rpc_dep)
pkgconfig.generate(weir_rpc, requires: weir_net,
                   description: 'A MessagePack-RPC client and server on Weir')
install_headers('../../include/weir/pack.h', '../../include/weir/rpc.h', subdir: 'weir')
