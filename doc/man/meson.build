doxygen = find_program('doxygen', required: get_option('man'))
doxygen2man = find_program('doxygen2man', required: get_option('man'))
if not (doxygen.found() and doxygen2man.found())
  subdir_done()
endif

custom_target(
  'man',
  output: 'man3',
  depfile: 'man3.d',
  command: [files('build'), meson.project_source_root() / 'include', '@OUTPUT@', '@DEPFILE@'],
  depend_files: 'Doxyfile',
  install: true,
  install_dir: get_option('mandir'),
)
install_man('weir.7')
