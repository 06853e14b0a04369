groups = ['arguments', 'keys', 'total', 'choosy', 'drop', 'insight', 'shutdown', 'stress']

sources = ['fixture.c']
foreach group : groups
  sources += group + '.c'
endforeach
program = executable('test-keyed', sources, dependencies: test_support)
foreach group : groups
  test('keyed/' + group, program, args: group, suite: 'keyed', kwargs: test_defaults)
endforeach

if not is_sanitized
  program = executable('test-keyed-once', 'fixture.c', 'fork.c', 'scale.c',
                       dependencies: test_support)
  foreach group : ['fork', 'scale']
    test('keyed/' + group, program, args: group, suite: ['keyed', 'once'], kwargs: test_defaults)
  endforeach
endif
