groups = [
  'duration',
  'error',
  'future',
  'heap',
  'histogram',
  'park',
  'rcu',
  'sized',
  'strand',
  'table',
  'threads',
  'timer',
  'worker',
]

sources = []
foreach group : groups
  sources += group + '.c'
endforeach
program = executable('test-base', sources, dependencies: test_support)
foreach group : groups
  test('base/' + group, program, args: group, suite: 'base', kwargs: test_defaults)
endforeach

if not is_sanitized
  program = executable('test-rcu-fork', 'rcu_fork.c', dependencies: test_support)
  test('base/rcu_fork', program, suite: ['base', 'once'], kwargs: test_defaults)
endif
