bench_sources += files('workloads.c', 'weir.c')
bench_needs += weir_bus_dep

if zeromq.found()
  bench_sources += files('zeromq.c')
  bench_needs += zeromq
endif
