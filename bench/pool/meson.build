# These go into weir-bench-lto as well.
pool_bench_sources = files(
  'workloads.c',
  'features.c',
  'objects.c',
  'weir.c',
)

bench_sources += pool_bench_sources + files(
  'load.c',
  'requests.c',
  'sweep.c',
  '../peers/cas.c',
  '../peers/mutex.c',
  '../peers/mutex_chores.c',
  '../peers/mutex_pool.c',
  '../peers/apr.c',
)
bench_needs += [apr, apr_util]
