program = executable('test-metrics', 'writer.c', dependencies: test_support)
test('metrics/writer', program, suite: 'metrics', kwargs: test_defaults)

# Debian's own interpreter comes first, as that is where its packages put their modules.
python = find_program('/usr/bin/python3', 'python3', required: get_option('tests'))
if python.found() and run_command(python, '-c', 'import prometheus_client',
                                  check: get_option('tests').enabled()).returncode() == 0
  sample = executable('metrics-sample', 'sample.c', dependencies: weir_dep)
  test('metrics/prometheus', python, args: [files('check.py'), sample, 'Pools'], suite: 'metrics',
       kwargs: test_defaults)
  sample = executable('metrics-bus-sample', 'bus_sample.c', dependencies: weir_bus_dep)
  test('metrics/prometheus-bus', python, args: [files('check.py'), sample, 'Buses'],
       suite: ['metrics', 'bus'], kwargs: test_defaults)
endif
