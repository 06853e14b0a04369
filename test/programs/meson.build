if is_variable('weir_bench')
  scripted_bench = executable('scripted-bench', 'scripted.c', link_with: harness,
                              include_directories: bench_headers,
                              dependencies: [weir_dep] + harness_needs)
  plot_tools = [find_program('jq', required: get_option('tests')),
                find_program('gnuplot', required: get_option('tests'))]
  bench_tests = {'Figures': [], 'Options': [], 'Pool': []}
  if not is_sanitized
    bench_tests += {'Families': ['once']}
  endif
  if plot_tools[0].found() and plot_tools[1].found()
    bench_tests += {'Plot': ['once']}
  endif
  foreach name, tags : bench_tests
    test('bench-' + name.to_lower(), python, args: [files('test_bench.py'), name],
         env: {
           'BENCH': weir_bench.full_path(),
           'SCRIPTED': scripted_bench.full_path(),
           'PLOT': meson.project_source_root() / 'bench/plot',
         },
         depends: [weir_bench, scripted_bench] + bench_variants,
         suite: ['bench'] + tags, timeout: 120)
  endforeach
endif

if is_variable('demo_pool')
  test('demo-pool', python, args: files('test_demo.py'), env: {'DEMO': demo_pool.full_path()},
       depends: demo_pool, suite: ['demo', 'once'], timeout: 120)
endif

foreach name, example : get_variable('server_examples', {})
  test('example-' + name, python, args: [files('test_servers.py'), name.to_upper()],
       env: {'PROGRAM': example.full_path()}, depends: example, suite: ['net', 'once'],
       timeout: 120)
endforeach

if is_variable('demo_net')
  test('demo-net', python, args: [files('test_servers.py'), 'DEMO'],
       env: {'PROGRAM': demo_net.full_path()}, depends: demo_net, suite: ['demo', 'net', 'once'],
       timeout: 120)
endif
