bench_sources += files('workloads.c', 'weir.c')
bench_needs += weir_bus_dep

zeromq = dependency('libzmq', required: get_option('bench'), include_type: 'system')
if zeromq.found()
  bench_sources += files('zeromq.c')
  bench_needs += zeromq
endif
