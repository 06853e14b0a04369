# The fuzzer compiles these by itself.
beanstalk_parser_sources = files('parser.c', 'report.c')
beanstalk_sources = beanstalk_parser_sources + files(
  'async.c',
  'blocking.c',
  'client.c',
  'command.c',
  'job.c',
  'line.c',
  'pump.c',
  'reply.c',
  'session.c',
  'wire.c',
  'worker.c',
)

weir_beanstalk = library('weir-beanstalk', beanstalk_sources, dependencies: weir_net_dep,
                         kwargs: library_defaults)
weir_beanstalk_dep = declare_dependency(link_with: weir_beanstalk, dependencies: weir_net_dep)
meson.override_dependency('weir-beanstalk', weir_beanstalk_dep)
pkgconfig.generate(weir_beanstalk, requires: weir_net,
                   description: 'A pooled client for beanstalkd, blocking and asynchronous')
install_headers('../../include/weir/beanstalk.h', subdir: 'weir')
