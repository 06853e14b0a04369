# The fuzzer compiles these by itself.
beanstalk_parser_sources = files('parser.c', 'report.c')
beanstalk_sources = beanstalk_parser_sources + files(
  'async.c',
  'blocking.c',
  'caller.c',
  'client.c',
  'command.c',
  'hold.c',
  'job.c',
  'line.c',
  'outcome.c',
  'pump.c',
  'reply.c',
  'session.c',
  'shorthand.c',
  'shutdown.c',
  'wire.c',
  'worker.c',
)

layers += {'beanstalk': {
  'description': 'A pooled client for beanstalkd, blocking and asynchronous',
  'sources': beanstalk_sources,
  'headers': ['beanstalk.h'],
  'base': 'weir_net',
}}
