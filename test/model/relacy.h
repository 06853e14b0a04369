/*
 * Relacy's fibers, memory model and race detector, for C. A place is an offset
 * into modelled memory.
 */
#ifndef WEIR_MODEL_RELACY_H
#define WEIR_MODEL_RELACY_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

#define RELACY_THREADS 10
#define RELACY_PLACES ((size_t)1 << 18)

/* Each execution calls `begin`, then `body` on every fiber. */
void relacy_run(unsigned executions, void (*begin)(void), void (*body)(unsigned thread));
void relacy_suspend(void);
void relacy_resume(unsigned thread);

/* Forgets all that happened to the first `places`. */
void relacy_forget(size_t places);

/* A plain access. False if it is a data race. */
bool relacy_touch(size_t place, size_t size, bool writes);

/* `order` is a memory_order, and `latest` is the place's newest value. */
uint64_t relacy_load(size_t place, uint64_t latest, int order);
void relacy_load_latest(size_t place, uint64_t latest, int order);
void relacy_store(size_t place, uint64_t latest, uint64_t value, int order);
void relacy_update(size_t place, uint64_t latest, uint64_t value, int order);

/* Has `thread` run a fence where it stands. */
void relacy_fence(unsigned thread, int order);

WEIR_END_DECLS

#endif
