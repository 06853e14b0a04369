bench_sources += files('keyed.c')
# The peer borrows Weir's hash function.
bench_needs += declare_dependency(include_directories: private_headers)
