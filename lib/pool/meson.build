pool_sources = []

pool_headers = files(
  '../../include/weir/base.h',
  '../../include/weir/events.h',
  '../../include/weir/fork.h',
  '../../include/weir/future.h',
  '../../include/weir/lease.h',
  '../../include/weir/pool.h',
)
