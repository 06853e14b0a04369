if not is_variable('weir_beanstalk')
  subdir_done()
endif

foreach tool : ['beanstalkd', 'setpriv']
  if not find_program(tool, required: get_option('tests')).found()
    subdir_done()
  endif
endforeach

groups = [
  'batches',
  'cancelling',
  'commands',
  'failures',
  'jobs',
  'lifetime',
  'parser',
  'pipelines',
  'transports',
  'tubes',
  'waiting',
  'worker',
]

test_parts += {'beanstalk': {
  'groups': groups,
  'once': ['fork'],
  'helpers': files('daemon.c', 'fixture.c'),
  'build': {
    'dependencies': net_test_support,
    'objects': weir_beanstalk.extract_all_objects(recursive: true),
  },
}}

if is_variable('example_beanstalk')
  test('beanstalk/example', python, args: files('test_example.py'),
       env: {'EXAMPLE': example_beanstalk.full_path()}, depends: example_beanstalk,
       suite: 'beanstalk', kwargs: test_defaults)
endif
