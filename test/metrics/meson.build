test_parts += {'metrics': {'groups': ['writer']}}

if run_command(python, '-c', 'import prometheus_client',
               check: get_option('tests').enabled()).returncode() == 0
  sample = executable('metrics-sample', 'sample.c', dependencies: weir_dep)
  test('metrics/prometheus', python, args: [files('check.py'), sample, 'Pools'], suite: 'metrics',
       kwargs: test_defaults)
  sample = executable('metrics-bus-sample', 'bus_sample.c', dependencies: weir_bus_dep)
  test('metrics/prometheus-bus', python, args: [files('check.py'), sample, 'Buses'],
       suite: ['metrics', 'bus'], kwargs: test_defaults)
endif
