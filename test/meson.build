check = dependency('check', version: '>= 0.15', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

# Debian's own interpreter comes first, as that is where its packages put their modules.
python = find_program('/usr/bin/python3', 'python3')
test_defaults = {'timeout': 300}
# Sanitizers survive neither fork() among threads nor dlclose().
is_sanitized = get_option('b_sanitize') != 'none'
# Environments, by what each adds to a test's name. Without membarrier, every fence is a real one.
with_and_without_membarrier = {'': {}, ' without membarrier': {'WEIR_MEMBARRIER': '0'}}

# A folder with a program of TEST()s describes it here. README.md lists the keys.
test_parts = {}

subdir('support')
subdir('base')
subdir('pool')
subdir('freeze')
subdir('keyed')
subdir('metrics')
subdir('model')
subdir('net')
subdir('beanstalk')
subdir('fuzz')
subdir('programs')
subdir('torture')
subdir('bus')
subdir('rpc')
subdir('packaging')

foreach name, part : test_parts
  groups = part['groups'] + (is_sanitized ? [] : part.get('once', []))
  sources = part.get('helpers', [])
  foreach group : groups
    sources += name / group + '.c'
  endforeach
  program = executable('test-' + name, sources,
                       kwargs: {'dependencies': test_support} + part.get('build', {}))

  foreach group : groups
    foreach suffix, environment : part.get('environments', {'': {}})
      test(name / group + suffix, program, args: group, env: environment,
           suite: group in part['groups'] ? [name] : [name, 'once'], kwargs: test_defaults)
    endforeach
  endforeach
endforeach
