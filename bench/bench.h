/* What a file of workloads or contenders needs from the harness. README.md shows one. */
#ifndef BENCH_H
#define BENCH_H

#include <stdatomic.h>
#include <sys/types.h>
#include <time.h>
#include <weir/base.h>

#define BENCH_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define BENCH_INLINE static inline __attribute__((always_inline))
/* Two cache lines, since processors fetch them in pairs. */
#define BENCH_APART 128

/* All times in the harness are nanoseconds. */

/* The shape of a workload. Options change `cores`, and those that are not zero by default. */
struct bench_settings {
	size_t threads; /* or clients, or publishers */
	size_t size;	/* of the pool, the window of calls in flight, or the like */
	size_t payload; /* bytes */
	int64_t hold;
	size_t cores; /* for every thread and server of the run; zero is all that are allowed */
};

/* What is known of a contender once its rounds have run. */
enum bench_metric {
	BENCH_RATE,	 /* operations a second, in the median round */
	BENCH_BEST_RATE, /* the same, in the best round */
	BENCH_SPREAD,	 /* the best round less the worst, over the median */
	BENCH_RATIO,	 /* to the workload's peer */
	BENCH_CPU_PER_OPERATION,
	BENCH_RATE_PER_CPU, /* operations a CPU second */
	BENCH_CORES,	    /* CPU time over elapsed time */
	BENCH_WAIT_P50,
	BENCH_WAIT_P99,
	BENCH_WAIT_P999,
	BENCH_ROUND_WORST_WAIT, /* the median of each round's worst */
	BENCH_WORST_WAIT,	/* in any round */
	BENCH_FAIRNESS,		/* the least served thread's operations over the most served's */
	BENCH_BYTES,		/* resident, for each slot, connection or the like */
	BENCH_METRICS
};

/* Set one of at_least and at_most. */
struct bench_target {
	enum bench_metric metric;
	const char *contender; /* "weir" by default */
	/* The limit is a ratio to this peer, or to the better of "one,other". NULL: absolute. */
	const char *peer;
	double at_least;
	double at_most;
};

struct bench_workload {
	const char *name;   /* naming "group" also selects every "group/member" */
	const char *family; /* its contenders are those of this family */
	const char *summary;
	const char *unit; /* of operations, in the plural: "calls" */
	struct bench_settings defaults;
	bool takes_hold;    /* --hold applies, though the default is none */
	bool takes_payload; /* --payload applies, though the default is empty */
	bool isolated;	    /* each round runs in a new process, with no warm-up */

	const char *peer;	 /* of the ratio column; it may be "one,other" */
	enum bench_metric ratio; /* what that column compares; BENCH_RATE */
	struct bench_target targets[4];

	/* Optional: why it cannot run with these settings, or NULL if it can. */
	const char *(*refuse)(const struct bench_settings *settings);
	const void *detail; /* for the family's contenders */
};

/* One contender's part in one workload. It stays in place from set_up to tear_down. */
struct bench_trial {
	const struct bench_workload *workload;
	const struct bench_contender *contender;
	struct bench_settings settings;
	int64_t duration; /* of the round that is about to run */
	void *state;	  /* the contender's own */
};

#define BENCH_STEP_BITS 5

/* A distribution of times, right to within a 64th, for one thread at a time. Zero is empty. */
struct bench_waits {
	uint64_t counts[(64 - BENCH_STEP_BITS) << BENCH_STEP_BITS];
	int64_t worst;
};

/* What one round measured. It starts as zero, and the last three may stay so. */
struct bench_round {
	uint64_t operations;
	int64_t elapsed;
	int64_t cpu;		  /* add that of any server in another process */
	struct bench_waits waits; /* or latencies */
	uint64_t least_served, most_served;
	double bytes;
};

struct bench_contender {
	const char *name; /* those that start with "weir" are listed first */
	const char *family;
	/* Optional: false keeps it out of one of the family's workloads. */
	bool (*enters)(const struct bench_workload *workload);
	/* Optional: what it lacks on this machine, or NULL. The run says so, and goes on. */
	const char *(*lacks)(void);

	void (*set_up)(struct bench_trial *trial); /* optional */
	void (*run)(struct bench_trial *trial, struct bench_round *round);
	void (*tear_down)(struct bench_trial *trial); /* optional */
	const void *detail;			      /* for those three */

	/* In place of those: each round is the named contender's, run in a new process. */
	const char *variant_of;
	const char *program;	 /* beside weir-bench; weir-bench itself by default */
	const char *environment; /* optional: NAME=value */
};

void bench_add_workloads(const struct bench_workload *workloads, size_t count);
void bench_add_contenders(const struct bench_contender *contenders, size_t count);

/* Registers a static array when the program starts. `kind` is workloads or contenders. */
#define BENCH_REGISTER(kind, array)                                                                \
	__attribute__((constructor)) static void register_##array(void)                            \
	{                                                                                          \
		bench_add_##kind(array, BENCH_LENGTH(array));                                      \
	}                                                                                          \
	struct bench_swallow_semicolon

/* Failure. A figure from a run that went wrong is worth nothing, so these end the program. */

_Noreturn void bench_die(const char *format, ...) WEIR_PRINTF(1, 2);
/* Adds what an errno value means. */
_Noreturn void bench_die_of(int error, const char *format, ...) WEIR_PRINTF(2, 3);
/* Dies with weir_error_message(). */
_Noreturn void bench_die_of_weir(const char *doing);

/* Passes on the result of a call to Weir, unless it is an error. */
BENCH_INLINE int bench_check(int result, const char *doing)
{
	if (__builtin_expect(result < 0, 0))
		bench_die_of_weir(doing);
	return result;
}

/* Zeroed, resident and aligned to BENCH_APART. Give it to free(). */
void *bench_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Time. */

BENCH_INLINE int64_t bench_read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

BENCH_INLINE int64_t bench_now(void)
{
	return bench_read_clock(CLOCK_MONOTONIC);
}

void bench_sleep(int64_t span);
/* The CPU time of every thread of a process; 0 is this one. */
int64_t bench_cpu_time(pid_t process);

void bench_waits_record(struct bench_waits *waits, int64_t span);
void bench_waits_merge(struct bench_waits *into, const struct bench_waits *from);
/* The time that `share` of the waits, from 0 to 1, did not exceed. NaN if there are none. */
double bench_waits_percentile(const struct bench_waits *waits, double share);

/* Threads. */

struct bench_thread {
	_Alignas(BENCH_APART) atomic_bool stop;
	size_t index;
	struct bench_trial *trial;
	uint64_t operations; /* the body sets it */
	struct bench_waits waits;
};

BENCH_INLINE bool bench_running(const struct bench_thread *thread)
{
	return !atomic_load_explicit(&thread->stop, memory_order_relaxed);
}

enum bench_placement {
	BENCH_UNPINNED,
	BENCH_SPREAD_OUT, /* thread i on core i, if there are enough cores */
	BENCH_FIRST_CORE, /* all on core 0, which leaves core 1 to a server */
};

/*
 * Starts `count` threads together, tells them to stop after trial->duration,
 * joins them, and fills in the round. A body should do some work before it
 * first asks bench_running(), so that the shortest round still has a rate.
 */
void bench_run_threads(struct bench_trial *trial, size_t count, enum bench_placement placement,
		       void (*body)(struct bench_thread *thread), struct bench_round *round);

/* How many cores the running workload may use. */
size_t bench_cores(void);
/* Pins this thread, and those that it starts later, to one of them; `core` wraps round. */
void bench_pin(size_t core);
void bench_unpin(void);

/* Processes. */

/*
 * Starts a server from PATH. It inherits this thread's pinning, and is killed
 * if this thread ends. Its standard output goes to `output`, a descriptor.
 */
pid_t bench_start_server(const char *const arguments[], int output);
void bench_stop_server(pid_t server);

/* The path of a file in weir-bench's own folder. Give it to free(). */
char *bench_path_beside(const char *name);
/* The resident anonymous memory of a process; 0 is this one. */
size_t bench_resident_bytes(pid_t process);

#endif
