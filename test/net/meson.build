if not is_variable('weir_net')
  subdir_done()
endif

net_support_library = static_library('test-net-support', 'support/certificate.c',
                                     'support/server.c',
                                     objects: weir_net.extract_all_objects(recursive: true),
                                     dependencies: [openssl, threads])

# test_support, with the objects of libweir-net, certificates and loopback servers.
net_test_support = declare_dependency(link_with: net_support_library,
                                      dependencies: [test_support, openssl])

groups = [
  'address',
  'blocking',
  'connect',
  'features',
  'health',
  'io',
  'layers',
  'loop',
  'tls',
]

test_parts += {'net': {
  'groups': groups,
  'once': ['fork'],
  'helpers': files('fixture.c'),
  'build': {'dependencies': net_test_support},
}}

if is_variable('weir_bench') and is_variable('weir_beanstalk') and not is_sanitized
  test('net/bench', python, args: files('test_bench.py'), env: {'BENCH': weir_bench.full_path()},
       depends: weir_bench, suite: ['net', 'once'], kwargs: test_defaults)
endif
