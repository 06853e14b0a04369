if is_variable('weir_beanstalk')
  bench_sources += files('raw.c', 'weir.c', 'workloads.c', '../../test/beanstalk/daemon.c')
  bench_needs += [weir_beanstalk_dep,
                  declare_dependency(include_directories: include_directories('../../test'))]
endif
