groups = ['arguments', 'keys', 'caches', 'total', 'turns', 'choosy', 'drop', 'insight', 'shutdown', 'stress']

test_parts += {'keyed': {
  'groups': groups,
  'once': ['fork', 'scale'],
  'helpers': files('fixture.c'),
}}
