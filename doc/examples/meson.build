if get_option('examples').disabled()
  subdir_done()
endif

# `./run demo` builds these, and runs each program named demo-*.
demos = []

zlib = dependency('zlib', required: get_option('examples'))
if zlib.found()
  demo_pool = executable('demo-pool', 'demo-pool.c', 'demo-input.c',
                         dependencies: [weir_dep, zlib])
  demos += demo_pool
endif

example_bus = executable('example-bus', 'bus.c', dependencies: weir_bus_dep)

if is_variable('weir_rpc')
  example_rpc_server = executable('example-rpc-server', 'example-rpc-server.c',
                                  dependencies: weir_rpc_dep)
endif

if is_variable('weir_beanstalk')
  example_beanstalk = executable('example-beanstalk', 'beanstalk.c',
                                 dependencies: weir_beanstalk_dep)
endif

if demos.length() > 0
  alias_target('demos', demos)
endif
