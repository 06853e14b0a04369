has_relacy = (add_languages('cpp', native: false, required: get_option('tests'))
              and meson.get_compiler('cpp').has_header('relacy/relacy.hpp',
                                                       required: get_option('tests')))
if is_sanitized or not has_relacy
  subdir_done()
endif

# Relacy's fibers jump between stacks, which a fortified longjmp() refuses.
checker = executable(
  'test-model',
  'hooks.c',
  'main.c',
  'memory.c',
  'relacy.cc',
  'scheduler.c',
  'system.c',
  c_args: '-U_FORTIFY_SOURCE',
  cpp_args: '-U_FORTIFY_SOURCE',
  include_directories: test_headers,
  dependencies: dependency('dl'),
  link_args: '-no-pie', # a pool's address seeds its timings, and searches must repeat
  export_dynamic: true,
)

# The sanitizer's instrumentation, without its runtime.
subject_arguments = [
  '-O1',
  '-fsanitize=thread',
  '-fno-builtin', # or gcc would expand memset() unseen
  '-U_FORTIFY_SOURCE',
  '-UWEIR_INITIAL_EXEC_TLS',
  '-DWEIR_INITIAL_EXEC_TLS=0',
  '-D_Thread_local=__attribute__((section("locals")))',
  '-Dpthread_create=model_pthread_create', # libgcc has a __wrap_pthread_create of its own
  '-DBIAS_PATIENCE=4',
  '-DWEIR_SPIN_TRIES=1',
  cc.get_supported_arguments('-Wno-tsan'),
]

# All that system.c stands in for.
subject_links = ['-Wl,-z,norelro', '-Wl,-Bsymbolic']
foreach name : [
  'aligned_alloc', 'calloc', 'clock_gettime', 'free', 'gettid', 'malloc', 'memcpy', 'memset',
  'mmap64', 'munmap', 'pthread_detach', 'pthread_join', 'pthread_key_create',
  'pthread_mutex_init', 'pthread_mutex_lock', 'pthread_mutex_unlock', 'pthread_once',
  'pthread_self', 'pthread_setname_np', 'pthread_setspecific', 'pthread_sigmask',
  'pthread_timedjoin_np', 'pthread_tryjoin_np', 'secure_getenv', 'strdup', 'syscall',
]
  subject_links += '-Wl,--wrap=' + name
endforeach

scenarios = static_library(
  'scenarios',
  'scenarios/lifetime.c',
  'scenarios/listening.c',
  'scenarios/litmus.c',
  'scenarios/ownership.c',
  'scenarios/revoking.c',
  'scenarios/stage.c',
  'scenarios/waiting.c',
  c_args: subject_arguments,
  include_directories: test_headers,
  pic: true,
)

outputs = ['variants.c']
foreach number : range(weir_sources.length())
  outputs += 'broken-@0@.c'.format(number)
endforeach
planted = custom_target(
  'variants',
  input: weir_sources,
  output: outputs,
  depfile: 'variants.d',
  command: [python, files('variants.py'), meson.project_source_root() / 'lib',
            '@OUTDIR@', '@INPUT@'],
)

subjects = {
  'real': {'sources': weir_sources, 'arguments': [], 'extra': []},
  'broken': {
    'sources': planted,
    'arguments': ['-iquote', meson.current_build_dir() / 'broken', '-w'],
    'extra': planted[0],
  },
}
foreach name, subject : subjects
  # An archive, so that the module gets only what the scenarios use.
  archive = static_library(name + '-weir', subject['sources'], pic: true,
                           c_args: subject_arguments + subject['arguments'],
                           include_directories: test_headers, dependencies: weir_needs)
  module = shared_module(name, subject['extra'], name_prefix: '', link_whole: scenarios,
                         link_with: archive, link_args: subject_links,
                         include_directories: test_headers)
  test('model/' + name, checker, args: module, protocol: 'tap', suite: ['model', 'once'],
       kwargs: test_defaults)
endforeach
