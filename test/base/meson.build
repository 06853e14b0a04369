groups = ['park']

sources = []
foreach group : groups
  sources += group + '.c'
endforeach
program = executable('test-base', sources, dependencies: test_support)
foreach group : groups
  test('base/' + group, program, args: group, suite: 'base', kwargs: test_defaults)
endforeach
