/* Starting threads, holding them up, and waiting for what they do. */
#ifndef WEIR_TEST_THREADS_H
#define WEIR_TEST_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <weir/base.h>

/* The timeout for a call that is expected to succeed: only a guard against hanging. */
#define HANG_GUARD ((weir_duration){30 * WEIR_SECOND})
#define NO_WAIT ((weir_duration){0})

/* Polls in real time, and fails the test after HANG_GUARD. */
#define wait_until(condition)                                                                      \
	for (struct patience patience_ = {0}; !(condition);)                                       \
	be_patient(&patience_, __FILE__, __LINE__, #condition)

struct patience {
	int64_t since;
};

void be_patient(struct patience *patience, const char *file, int line, const char *condition);

struct thread;

struct thread *thread_start(void (*body)(void *argument), void *argument);
bool thread_is_done(const struct thread *thread);
void thread_signal(const struct thread *thread, int signal_number);
/* Frees it too. */
void thread_join(struct thread *thread);

/* Runs `body` on `count` threads that start together, and joins them. */
void threads_run(size_t count, void (*body)(void *argument, size_t index), void *argument);

/* Holds threads up while it is closed. All zero is open. */
struct gate {
	atomic_bool closed;
	atomic_size_t waiting; /* how many it holds now */
	atomic_size_t permits;
	_Atomic uint32_t changes;
};

void gate_close(struct gate *gate);
void gate_open(struct gate *gate);
/* Lets `count` threads through a closed gate, now or when they come. */
void gate_admit(struct gate *gate, size_t count);
void gate_pass(struct gate *gate);

#endif
