if not is_variable('weir_rpc')
  subdir_done()
endif

groups = ['bad_client', 'bad_server', 'calls', 'framing', 'life', 'load', 'pack', 'transport']

has_neovim = find_program('nvim', required: get_option('tests')).found()

test_parts += {'rpc': {
  'groups': groups,
  'once': ['fork'] + (has_neovim ? ['neovim'] : []),
  'helpers': files('fixture.c', 'raw.c'),
  'build': {
    'dependencies': [net_test_support, mpack],
    'objects': weir_rpc.extract_all_objects(recursive: true),
    'link_args': '-Wl,--wrap=mpack_read',
  },
}}

if has_neovim and is_variable('example_rpc_server') and not is_sanitized
  test('rpc/example', python, args: files('test_example.py'),
       env: {'SERVER': example_rpc_server.full_path()}, depends: example_rpc_server,
       suite: ['rpc', 'once'], kwargs: test_defaults)
endif

if is_variable('bench_echo') and not is_sanitized
  test('rpc/bench', python, args: files('test_bench.py'),
       env: {'BENCH': weir_bench.full_path()}, depends: [weir_bench, bench_echo],
       suite: ['rpc', 'once'], kwargs: test_defaults)
endif
