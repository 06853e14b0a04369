groups = [
  'closing', 'fairness', 'input', 'mailboxes', 'monitoring', 'routing', 'torture', 'unsubscribing',
]
bus_objects = weir_bus.extract_all_objects(recursive: true)

sources = ['fixture.c']
foreach group : groups
  sources += group + '.c'
endforeach
if not is_sanitized
  sources += 'fork.c'
endif
program = executable('test-bus', sources, objects: bus_objects, dependencies: test_support)
foreach group : groups
  test('bus/' + group, program, args: group, suite: 'bus', kwargs: test_defaults)
endforeach
if not is_sanitized
  test('bus/fork', program, args: 'fork', suite: ['bus', 'once'], kwargs: test_defaults)
endif

if is_variable('example_bus')
  test('bus/example', example_bus, suite: 'bus', kwargs: test_defaults)
endif

# The harness fails if a contender loses or repeats a message. Sanitizers cannot see into ZeroMQ.
if is_variable('weir_bench')
  workloads = {
    'few': ['bus-one', 'bus-four', 'bus-idle', 'bus-publishers', 'bus-tags', 'bus-large'],
    'many': ['bus-many', '--size=100'],
  }
  foreach name, arguments : workloads
    test('bus/workloads-' + name, weir_bench, args: arguments + ['--rounds=1', '--duration=20ms'],
         suite: ['bus', 'once'], kwargs: test_defaults)
  endforeach
endif
