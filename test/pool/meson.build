groups = [
  'aging',
  'async',
  'backlog',
  'caches',
  'claim',
  'expiry',
  'failure',
  'fairness',
  'faults',
  'force',
  'guest',
  'hold',
  'holders',
  'hooks',
  'input',
  'listeners',
  'messages',
  'modes',
  'pacing',
  'paths',
  'policy',
  'probation',
  'recycling',
  'reentry',
  'shutdown',
  'size',
  'slow',
  'stats',
  'vetoes',
  'waiting',
]

test_parts += {'pool': {
  'groups': groups,
  'once': ['fork', 'memory', 'offspring'],
  'helpers': files('fixture.c'),
  'environments': with_and_without_membarrier,
}}

if not is_sanitized and get_option('default_library') != 'static'
  plugin = shared_module('plugin', 'plugin.c', dependencies: weir_dep)
  program = executable('test-unload', 'unload.c', dependencies: test_support,
                       c_args: '-DPLUGIN_PATH="@0@"'.format(plugin.full_path()))
  test('pool/unload', program, depends: plugin, suite: ['pool', 'once'], kwargs: test_defaults)
endif

if not is_sanitized
  program = executable('test-restart', 'restart.c', 'fixture.c', dependencies: test_support,
                       link_args: '-Wl,--wrap=munmap')
  test('pool/restart', program, suite: ['pool', 'once'], kwargs: test_defaults)
endif
