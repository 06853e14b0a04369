bus_sources = files(
  'bus.c',
  'chunk.c',
  'crew.c',
  'index.c',
  'line.c',
  'lock.c',
  'mailbox.c',
  'metrics.c',
  'publish.c',
  'record.c',
  'stats.c',
  'subscriber.c',
  'waiter.c',
)

layers += {'bus': {
  'description': 'Publish and subscribe among threads, routed by tags',
  'sources': bus_sources,
  'headers': ['bus.h'],
  'base': 'weir',
}}
