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

test_parts += {'base': {'groups': groups, 'once': ['rcu_fork']}}
