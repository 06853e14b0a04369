if not is_variable('weir_rpc')
  subdir_done()
endif

groups = ['bad_client', 'bad_server', 'calls', 'framing', 'life', 'load', 'pack']

once_groups = ['fork', 'neovim']

sources = ['fixture.c', 'raw.c']
foreach group : groups + once_groups
  sources += group + '.c'
endforeach
rpc_objects = [
  weir_net.extract_all_objects(recursive: true),
  weir_rpc.extract_all_objects(recursive: true),
]
program = executable('test-rpc', sources, objects: rpc_objects, link_args: '-Wl,--wrap=mpack_read',
                     dependencies: [test_support, openssl, mpack])
foreach group : groups
  test('rpc/' + group, program, args: group, suite: 'rpc', kwargs: test_defaults)
endforeach

if find_program('nvim', required: get_option('tests')).found() and not is_sanitized
  foreach group : once_groups
    test('rpc/' + group, program, args: group, suite: ['rpc', 'once'], kwargs: test_defaults)
  endforeach

  # Debian's Python modules are for its own interpreter, whatever else is first on the PATH.
  if is_variable('example_rpc_server')
    test('rpc/example', find_program('/usr/bin/python3', 'python3'),
         args: files('test_example.py'), env: {'SERVER': example_rpc_server.full_path()},
         depends: example_rpc_server, suite: ['rpc', 'once'], kwargs: test_defaults)
  endif
endif
