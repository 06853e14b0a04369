project(
  'weir',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0.0',
  default_options: [
    'c_std=c11',
    'buildtype=debugoptimized',
    'warning_level=3',
    'default_library=both',
  ],
)

cc = meson.get_compiler('c')
pkgconfig = import('pkgconfig')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWEIR_INITIAL_EXEC_TLS=@0@'.format(get_option('initial_exec_tls').to_int()),
  cc.get_supported_arguments(
    '-Wcast-qual',
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)

threads = dependency('threads')
public_headers = include_directories('include')
private_headers = include_directories('lib')

subdir('lib')
# A project that uses Weir as a subproject wants the libraries alone.
if not meson.is_subproject()
  subdir('doc/man')
  subdir('doc/examples')
  subdir('bench')
  subdir('test')
endif

summary(
  {
    'weir, weir-bus': true,
    'weir-net': is_variable('weir_net'),
    'weir-beanstalk': is_variable('weir_beanstalk'),
    'weir-rpc': is_variable('weir_rpc'),
  },
  section: 'Libraries',
  bool_yn: true,
)
