net_sources = files(
  'address.c',
  'allocator.c',
  'blocking.c',
  'conn.c',
  'dialer.c',
  'fork_gate.c',
  'loop.c',
  'ports.c',
  'race.c',
  'resolve.c',
  'socket.c',
  'stopper.c',
  'timed.c',
  'tls.c',
  'tls_client.c',
  'tls_context.c',
  'tls_server.c',
  'tls_trust.c',
  'transport.c',
)

layers += {'net': {
  'description': 'Pools of TCP, Unix and TLS connections for Weir',
  'sources': net_sources,
  'headers': ['net.h', 'transport.h'],
  'base': 'weir',
  'needs': openssl,
}}
