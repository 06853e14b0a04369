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

layers += {'beanstalk': {
  'description': 'A pooled client for beanstalkd, blocking and asynchronous',
  'sources': beanstalk_sources,
  'headers': ['beanstalk.h'],
  'base': 'weir_net',
}}
