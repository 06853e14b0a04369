# libFuzzer comes with clang, which builds these whichever compiler builds the rest.
clang = find_program('clang', required: get_option('tests'))
if is_sanitized or not clang.found()
  subdir_done()
endif

root = meson.project_source_root()

# NAME.c is the target and NAME.dict its dictionary. Each names the library that it tests, and
# the sources that it needs beside base/error.c.
fuzzers = {}
if is_variable('weir_net')
  fuzzers += {'address': {'layer': 'net', 'sources': files(root / 'lib/net/address.c')}}
endif
if is_variable('weir_rpc')
  framing = files(root / 'lib/base/utf8.c')
  foreach name : ['failure', 'format', 'framer', 'outgoing', 'scan', 'token', 'unpack']
    framing += files(root / 'lib/rpc' / name + '.c')
  endforeach
  fuzzers += {'framing': {'layer': 'rpc', 'sources': framing, 'links': '-lmpack'}}
endif

if is_variable('weir_beanstalk')
  fuzzers += {'beanstalk': {'layer': 'beanstalk', 'sources': beanstalk_parser_sources}}
endif

foreach name, fuzzer : fuzzers
  program = custom_target(
    'fuzz-' + name,
    input: [name + '.c', fuzzer['sources'], root / 'lib/base/error.c'],
    output: 'fuzz-' + name,
    build_by_default: true,
    depends: get_variable('weir_' + fuzzer['layer']), # it is rebuilt when any header changes
    command: [clang, '-std=c11', '-g', '-O1', '-D_GNU_SOURCE', '-DWEIR_INITIAL_EXEC_TLS=0',
              '-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all',
              '-I' + root / 'include', '-I' + root / 'lib', '@INPUT@', fuzzer.get('links', []),
              '-o', '@OUTPUT@'],
  )
  test('fuzz/' + name, find_program('env'), suite: ['fuzz', 'once'], kwargs: test_defaults,
       args: [program, '-seed=1', '-runs=200000', '-max_len=1024', '-verbosity=0',
              '-dict=' + meson.current_source_dir() / name + '.dict'])

  # This puts the target under the project's warnings, and in the linter's database.
  static_library('fuzz-' + name + '-checked', name + '.c',
                 include_directories: [public_headers, private_headers])
endforeach
