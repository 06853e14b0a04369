jansson = dependency('jansson', required: get_option('bench'))
apr = dependency('apr-1', required: get_option('bench'), include_type: 'system')
apr_util = dependency('apr-util-1', required: get_option('bench'), include_type: 'system')
if not (jansson.found() and apr.found() and apr_util.found())
  subdir_done()
endif

zeromq = dependency('libzmq', required: get_option('bench'), include_type: 'system')

bench_headers = include_directories('.')
harness_needs = [threads, jansson, cc.find_library('m')]
harness = static_library(
  'harness',
  'harness/contest.c',
  'harness/figures.c',
  'harness/json.c',
  'harness/main.c',
  'harness/options.c',
  'harness/process.c',
  'harness/quantity.c',
  'harness/registry.c',
  'harness/support.c',
  'harness/table.c',
  'harness/threads.c',
  'harness/waits.c',
  include_directories: public_headers,
  dependencies: harness_needs,
)

# Each part's folder adds its files to bench_sources, and its libraries to bench_needs.
bench_sources = []
bench_needs = [weir_dep]
subdir('beanstalk')
subdir('bus')
subdir('pool')
subdir('keyed')
subdir('net')
subdir('rpc')

# A sanitized build is not for timing, and is spared compiling the library again.
has_lto = get_option('b_sanitize') == 'none' and cc.has_link_argument('-flto=auto')
bench_arguments = ['-DBENCH_HAS_LTO=@0@'.format(has_lto.to_int())]
bench_variants = []
if has_lto
  bench_variants += executable('weir-bench-lto', pool_bench_sources, weir_sources,
                               include_directories: [public_headers, private_headers],
                               c_args: bench_arguments + ['-flto'], link_args: '-flto=auto',
                               link_with: harness, dependencies: weir_needs + harness_needs)
endif

weir_bench = executable('weir-bench', bench_sources, c_args: bench_arguments,
                        link_with: harness, link_depends: bench_variants,
                        dependencies: bench_needs + harness_needs)
