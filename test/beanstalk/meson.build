if not is_variable('weir_beanstalk')
  subdir_done()
endif

foreach tool : ['beanstalkd', 'setpriv']
  if not find_program(tool, required: get_option('tests')).found()
    subdir_done()
  endif
endforeach

groups = [
  'commands',
  'failures',
  'jobs',
  'lifetime',
  'parser',
  'pipelines',
  'tubes',
  'waiting',
  'worker',
]
if not is_sanitized
  groups += 'fork'
endif

sources = ['daemon.c', 'fixture.c']
foreach group : groups
  sources += group + '.c'
endforeach
program = executable('test-beanstalk', sources, dependencies: net_test_support,
                     objects: weir_beanstalk.extract_all_objects(recursive: true))
foreach group : groups
  test('beanstalk/' + group, program, args: group, suite: 'beanstalk', kwargs: test_defaults)
endforeach

if is_variable('example_beanstalk')
  test('beanstalk/example', find_program('python3'), args: files('test_example.py'),
       env: {'EXAMPLE': example_beanstalk.full_path()}, depends: example_beanstalk,
       suite: 'beanstalk', kwargs: test_defaults)
endif
