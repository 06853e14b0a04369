if not (is_variable('weir_rpc') and zeromq.found())
  subdir_done()
endif

bench_sources += files('life.c', 'peers.c', 'servers.c', 'sockets.c', 'weir.c', 'workloads.c')
bench_needs += weir_rpc_dep

msgpack = dependency('msgpack', required: get_option('bench'), include_type: 'system')
if msgpack.found()
  bench_sources += files('pack.c')
  bench_needs += msgpack
endif

# The servers run in processes of their own. Java compiles its two as it starts them.
bench_echo = executable('weir-bench-echo', 'echo.c', 'sockets.c', '../harness/support.c',
                        include_directories: bench_headers, dependencies: [weir_rpc_dep, zeromq])
foreach name : ['MinaEcho.java', 'NettyEcho.java']
  import('fs').copyfile('../peers' / name)
endforeach
