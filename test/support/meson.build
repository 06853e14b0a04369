wrapped = [
  '_ck_assert_failed',
  '_mark_point',
  'aligned_alloc',
  'calloc',
  'clock_gettime',
  'malloc',
  'mmap',
  'mmap64',
  'posix_memalign',
  'pthread_create',
  'realloc',
  'strdup',
  'weir__claim_grabbed',
  'weir__claim_unbiased',
  'weir__clock_now',
  'weir__futex_wait',
  'weir__key_admit',
  'weir__release_slowly',
]
wrap_arguments = []
foreach name : wrapped
  wrap_arguments += '-Wl,--wrap=' + name
endforeach

test_headers = [public_headers, private_headers, include_directories('..')]

support_library = static_library(
  'test-support',
  'allocator.c',
  'assertions.c',
  'clock.c',
  'detours.c',
  'faults.c',
  'main.c',
  'process.c',
  'random.c',
  'threads.c',
  objects: weir.extract_all_objects(recursive: true),
  include_directories: test_headers,
  dependencies: [check, weir_needs],
)

# main(), the helpers, and the very objects that libweir is made of.
test_support = declare_dependency(
  link_whole: support_library,
  link_args: wrap_arguments,
  include_directories: test_headers,
  dependencies: [check, weir_needs],
)
