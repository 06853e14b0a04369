groups = [
  'closing', 'fairness', 'input', 'mailboxes', 'monitoring', 'routing', 'torture', 'unsubscribing',
]

test_parts += {'bus': {
  'groups': groups,
  'once': ['fork'],
  'helpers': files('fixture.c'),
  'build': {'objects': weir_bus.extract_all_objects(recursive: true)},
}}

if is_variable('example_bus')
  test('bus/example', example_bus, suite: 'bus', kwargs: test_defaults)
endif

# The harness fails if a contender loses or repeats a message. Sanitizers cannot see into ZeroMQ.
if is_variable('weir_bench')
  workloads = {
    'few': ['bus-one', 'bus-four', 'bus-idle', 'bus-publishers', 'bus-tags', 'bus-large'],
    'edges': ['bus-crowd', 'bus-life', '--payload=0'],
    'many': ['bus-many', '--size=100'],
  }
  foreach name, arguments : workloads
    test('bus/workloads-' + name, weir_bench, args: arguments + ['--rounds=1', '--duration=20ms'],
         suite: ['bus', 'once'], kwargs: test_defaults)
  endforeach
endif
