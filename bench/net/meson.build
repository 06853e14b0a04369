if is_variable('weir_net')
  bench_sources += files('echo.c', 'probe.c', 'stage.c', 'stream.c', 'trust.c',
                         '../../test/net/support/certificate.c',
                         '../../test/net/support/server.c')
  bench_needs += [weir_net_dep, openssl,
                  declare_dependency(include_directories: include_directories('../../test/net'))]
endif
