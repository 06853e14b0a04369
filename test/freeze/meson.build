if is_sanitized or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# It takes the test clock from the program, for its sleeps too: the kernel would end one at a
# deadline that the frozen clock never reaches, and the sleeper would spin from then on.
module = shared_module('freeze-weir', objects: weir.extract_all_objects(recursive: true),
                       link_args: ['-Wl,-Bsymbolic', '-Wl,--wrap=weir__clock_now',
                                   '-Wl,--wrap=weir__futex_wait'],
                       dependencies: weir_needs)
program = executable('test-freeze', 'freezer.c', 'paths.c',
                     c_args: '-DFREEZE_MODULE="@0@"'.format(module.full_path()),
                     dependencies: test_support, export_dynamic: true)
test('freeze/paths', program, depends: module, suite: ['freeze', 'once'], kwargs: test_defaults)
