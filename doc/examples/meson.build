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

example_bus = executable('example-bus', 'example-bus.c', dependencies: weir_bus_dep)

if is_variable('weir_rpc')
  example_rpc_server = executable('example-rpc-server', 'example-rpc-server.c',
                                  dependencies: weir_rpc_dep)
endif

if is_variable('weir_beanstalk')
  example_beanstalk = executable('example-beanstalk', 'example-beanstalk.c',
                                 dependencies: weir_beanstalk_dep)
endif

# Programs that talk to real servers, by name.
server_examples = {}
if is_variable('weir_net')
  demo_net = executable('demo-net', 'demo-net.c', 'demo-server.c', dependencies: weir_net_dep)
  demos += demo_net

  load = static_library('load', 'load.c', dependencies: weir_dep)
  foreach name : ['redis', 'libpq', 'hiredis', 'libcurl', 'libuv']
    client = name == 'redis' ? threads : dependency(name, required: get_option('examples'),
                                                    include_type: 'system')
    if client.found()
      server_examples += {name: executable('example-' + name, 'example-' + name + '.c',
                                           link_with: load, dependencies: [weir_net_dep, client])}
    endif
  endforeach
endif

if demos.length() > 0
  alias_target('demos', demos)
endif
