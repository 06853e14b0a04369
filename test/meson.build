check = dependency('check', version: '>= 0.15', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

subdir('support')

subdir('base')
subdir('pool')
subdir('freeze')
subdir('keyed')
subdir('metrics')
subdir('model')
subdir('net')
subdir('fuzz')
subdir('programs')
subdir('torture')
subdir('bus')
subdir('rpc')
