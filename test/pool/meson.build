groups = [
  'async',
  'claim',
  'expiry',
  'failure',
  'faults',
  'force',
  'guest',
  'hold',
  'holders',
  'hooks',
  'input',
  'listeners',
  'modes',
  'policy',
  'shutdown',
  'size',
  'slow',
  'stats',
  'waiting',
]
plain_groups = is_sanitized ? [] : ['fork', 'memory']

sources = ['fixture.c']
foreach group : groups + plain_groups
  sources += group + '.c'
endforeach
program = executable('test-pool', sources, dependencies: test_support)

# Without membarrier, every fence is a real one.
foreach group : groups + plain_groups
  suites = group in groups ? ['pool'] : ['pool', 'once']
  test('pool/' + group, program, args: group, suite: suites, kwargs: test_defaults)
  test('pool/' + group + ' without membarrier', program, args: group, suite: suites,
       env: {'WEIR_MEMBARRIER': '0'}, kwargs: test_defaults)
endforeach

if not is_sanitized and get_option('default_library') != 'static'
  plugin = shared_module('plugin', 'plugin.c', dependencies: weir_dep)
  program = executable('test-unload', 'unload.c', dependencies: test_support,
                       c_args: '-DPLUGIN_PATH="@0@"'.format(plugin.full_path()))
  test('pool/unload', program, depends: plugin, suite: ['pool', 'once'], kwargs: test_defaults)
endif
