groups = [
  'arguments',
  'keys',
  'caches',
  'total',
  'eviction',
  'turns',
  'choosy',
  'drop',
  'insight',
  'shutdown',
  'stress',
]

test_parts += {'keyed': {
  'groups': groups,
  'once': ['fork', 'scale'],
  'helpers': files('fixture.c'),
}}
