if is_sanitized
  subdir_done()
endif

foreach name : ['Samples', 'Installed', 'Subproject', 'Tarball']
  test('packaging-' + name.to_lower(), python, args: [files('test_packaging.py'), name],
       env: {'SOURCE': meson.project_source_root(), 'BUILD': meson.project_build_root()},
       suite: ['packaging', 'once'], timeout: 600)
endforeach
