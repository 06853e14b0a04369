if is_sanitized or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# It takes the test clock from the program, for its sleeps too: the kernel would end one at a
# deadline that the frozen clock never reaches, and the sleeper would spin from then on.
module = shared_module('freeze-weir', 'seam.c', include_directories: test_headers,
                       objects: weir.extract_all_objects(recursive: true),
                       link_args: ['-Wl,-Bsymbolic', '-Wl,--wrap=weir__clock_now',
                                   '-Wl,--wrap=weir__futex_wait',
                                   '-Wl,--wrap=weir__bias_revoke_all'],
                       dependencies: weir_needs)
program = executable('test-freeze', 'freezer.c', 'drop.c', 'paths.c',
                     c_args: '-DFREEZE_MODULE="@0@"'.format(module.full_path()),
                     dependencies: test_support, export_dynamic: true)
foreach group : ['drop', 'paths']
  test('freeze' / group, program, args: group, depends: module, suite: ['freeze', 'once'],
       kwargs: test_defaults)
endforeach
