if is_sanitized or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# It takes the test clock from the program.
module = shared_module('freeze-weir', objects: weir.extract_all_objects(recursive: true),
                       link_args: ['-Wl,-Bsymbolic', '-Wl,--wrap=weir__clock_now'],
                       dependencies: weir_needs)
program = executable('test-freeze', 'freezer.c', 'paths.c',
                     c_args: '-DFREEZE_MODULE="@0@"'.format(module.full_path()),
                     dependencies: test_support, export_dynamic: true)
test('freeze/paths', program, depends: module, suite: ['freeze', 'once'], kwargs: test_defaults)
