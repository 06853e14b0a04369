/*
 * The checker runs a subject: a module of the library and the scenarios, built
 * with -fsanitize=thread. It stands in for that sanitizer's runtime (hooks.c),
 * and for the system's threads, memory, clock and system calls (system.c).
 */
#ifndef WEIR_MODEL_CHECKER_H
#define WEIR_MODEL_CHECKER_H

#include <stdatomic.h>

#include "model/model.h"
#include "model/relacy.h"

/* scheduler.c */

/* Outside the race, memory is sequentially consistent and threads switch only when they block. */
extern bool is_racing;
extern unsigned running;
extern unsigned execution;
extern int64_t now;
extern bool has_membarrier;

/* Returns only if no execution fails. */
void search(const struct scenario *chosen, unsigned executions, unsigned seed);

/* Where another thread may run, and time may pass. */
void step(void);
/* False if the deadline came before a wake-up on `key`. */
bool block(const void *key, int64_t deadline);
void wake(const void *key);

/* The new thread's number, or zero if there is no room for it. */
unsigned spawn(void *(*body)(void *argument), void *argument);
bool is_alive(unsigned thread);
/* False if it has not ended by the deadline. */
bool join(unsigned thread, int64_t deadline);

/* memory.c */

/* Finds the subject's variables, and keeps their values for every execution to start from. */
void memory_adopt(void *subject);
void memory_reset(void);
void memory_switch(unsigned from, unsigned to);
void *memory_take(size_t size, size_t alignment);
void memory_give_back(void *address, const void *code);

void memory_touch(const void *address, size_t size, bool writes, const void *code);

/* One atomic access. */
struct access {
	void *address;
	size_t size;
	int order;
	const void *code;
};

/* The newest value, which is what an update reads. It is no access in itself. */
uint64_t memory_peek(const struct access *access);
uint64_t memory_load(const struct access *access);
void memory_load_latest(const struct access *access);
void memory_store(const struct access *access, uint64_t value);
void memory_update(const struct access *access, uint64_t value);

/* Writes out the execution's last accesses. */
void memory_print_trace(void);

#endif
