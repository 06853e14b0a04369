/* What the checker offers to the scenarios, which are instrumented as the library is. */
#ifndef WEIR_MODEL_H
#define WEIR_MODEL_H

#include "base/internal.h"

#define MODEL_PARTS 3

/*
 * `set_up` runs first, then each `prepare` on its part's own thread. The parts'
 * `run` then race, under weak memory, until every thread sleeps. If one has not
 * returned by then, it has missed a wake-up. `check` comes last.
 */
struct scenario {
	const char *name;
	void (*set_up)(void);
	struct part {
		void (*prepare)(void);
		void (*run)(void);
	} parts[MODEL_PARTS];
	void (*check)(void);
	unsigned executions;
	const char *failure; /* of a litmus test: words of the failure that must be found */
};

#define SCENARIO(sentence, ...)                                                                    \
	static const struct scenario sentence = {.name = #sentence, __VA_ARGS__};                  \
	__attribute__((constructor)) static void register_##sentence(void)                         \
	{                                                                                          \
		model_register(&(sentence));                                                       \
	}

void model_register(const struct scenario *scenario);

/* A fault that variants.py has planted, and the scenario that must show it. */
void model_register_variant(const char *name, const char *scenario, bool applies);
bool model_is_broken(unsigned variant);

_Noreturn void model_fail(const char *format, ...) WEIR_PRINTF(1, 2);
#define model_assert(condition)                                                                    \
	((condition) ? (void)0 : model_fail("%s:%d: %s", __FILE__, __LINE__, #condition))

/* A number below `limit`, which differs from one execution to the next. */
unsigned model_choose(unsigned limit);

/* These act at once for all threads, and order no other memory. */
unsigned model_add(unsigned *counter, unsigned more);
void model_await(const unsigned *counter);
void model_sleep(int64_t span);

#endif
