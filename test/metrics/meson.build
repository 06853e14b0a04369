program = executable('test-metrics', 'writer.c', dependencies: test_support)
test('metrics/writer', program, suite: 'metrics', kwargs: test_defaults)
