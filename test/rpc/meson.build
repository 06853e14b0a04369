if not is_variable('weir_rpc')
  subdir_done()
endif

groups = ['bad_client', 'bad_server', 'calls', 'framing', 'life', 'load', 'pack', 'transport']

once_groups = ['fork', 'neovim']

sources = ['fixture.c', 'raw.c']
foreach group : groups + once_groups
  sources += group + '.c'
endforeach
program = executable('test-rpc', sources, objects: weir_rpc.extract_all_objects(recursive: true),
                     link_args: '-Wl,--wrap=mpack_read', dependencies: [net_test_support, mpack])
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

if is_variable('bench_echo') and not is_sanitized
  test('rpc/bench', find_program('python3'), args: files('test_bench.py'),
       env: {'BENCH': weir_bench.full_path()}, depends: [weir_bench, bench_echo],
       suite: ['rpc', 'once'], kwargs: test_defaults)
endif
