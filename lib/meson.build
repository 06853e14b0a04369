version_script = meson.current_source_dir() / 'weir.map'

# What every Weir library is built with. nodelete: a thread that exits after
# dlclose() still runs our destructors for thread-local data.
library_defaults = {
  'version': meson.project_version(),
  'include_directories': [public_headers, private_headers],
  'gnu_symbol_visibility': 'hidden',
  'c_args': ['-fno-plt', '-fno-semantic-interposition'],
  'link_args': [
    '-Wl,--version-script=' + version_script,
    '-Wl,-Bsymbolic-functions',
    '-Wl,-z,nodelete',
  ],
  'link_depends': version_script,
  'install': true,
}

subdir('base')
subdir('pool')

weir_sources = base_sources + pool_sources
weir_needs = [threads, dependency('liburcu-bp'), dependency('dl')]
weir = library('weir', weir_sources, dependencies: weir_needs, kwargs: library_defaults)
weir_dep = declare_dependency(link_with: weir, include_directories: public_headers,
                              dependencies: threads)
meson.override_dependency('weir', weir_dep)
pkgconfig.generate(weir, description: 'A generic object pool with lock-free claim and release')
install_headers(pool_headers, subdir: 'weir')

# The libraries above libweir. Each names the one that it stands on as its base.
layers = {}

openssl = dependency('openssl', version: '>= 3.0', required: get_option('net'))
if openssl.found()
  subdir('net')
  subdir('beanstalk')
endif
subdir('bus')

rpc_feature = get_option('rpc').require(openssl.found(), error_message: 'it needs the feature net')
mpack = dependency('mpack', required: rpc_feature)
if mpack.found()
  subdir('rpc')
endif

# For the layer NAME, this defines the target weir_NAME and the dependency weir_NAME_dep.
foreach name, layer : layers
  base_dep = get_variable(layer['base'] + '_dep')
  target = library('weir-' + name, layer['sources'],
                   dependencies: [base_dep, layer.get('needs', [])], kwargs: library_defaults)
  target_dep = declare_dependency(link_with: target, dependencies: base_dep)
  set_variable('weir_' + name, target)
  set_variable('weir_' + name + '_dep', target_dep)

  meson.override_dependency('weir-' + name, target_dep)
  pkgconfig.generate(target, requires: get_variable(layer['base']),
                     description: layer['description'])
  foreach header : layer['headers']
    install_headers('../include/weir' / header, subdir: 'weir')
  endforeach
endforeach
