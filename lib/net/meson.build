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

layers += {'net': {
  'description': 'Pools of TCP, Unix and TLS connections for Weir',
  'sources': net_sources,
  'headers': ['net.h', 'transport.h'],
  'base': 'weir',
  'needs': openssl,
}}
