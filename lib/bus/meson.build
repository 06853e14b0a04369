weir_bus = library(
  'weir-bus',
  'buffer.c',
  'bus.c',
  'crew.c',
  'index.c',
  'lock.c',
  'mailbox.c',
  'metrics.c',
  'publish.c',
  'record.c',
  'stats.c',
  'subscriber.c',
  'waiter.c',
  dependencies: weir_dep,
  kwargs: library_defaults,
)
weir_bus_dep = declare_dependency(link_with: weir_bus, dependencies: weir_dep)
meson.override_dependency('weir-bus', weir_bus_dep)
pkgconfig.generate(weir_bus, description: 'Publish and subscribe among threads, routed by tags',
                   requires: weir)
install_headers('../../include/weir/bus.h', subdir: 'weir')
