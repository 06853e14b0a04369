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
  'connect',
  'features',
  'health',
  'io',
  'layers',
  'loop',
  'tls',
]

sources = ['fixture.c']
foreach group : groups
  sources += group + '.c'
endforeach
program = executable('test-net', sources, dependencies: net_test_support)
foreach group : groups
  test('net/' + group, program, args: group, suite: 'net', kwargs: test_defaults)
endforeach

if not is_sanitized
  program = executable('test-net-fork', 'fixture.c', 'fork.c', dependencies: net_test_support)
  test('net/fork', program, suite: ['net', 'once'], kwargs: test_defaults)
endif
