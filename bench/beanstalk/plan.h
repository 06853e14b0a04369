/* What the beanstalkd workloads ask of a contender, and the server that each round gets. */
#ifndef BENCH_BEANSTALK_PLAN_H
#define BENCH_BEANSTALK_PLAN_H

#include "beanstalk/daemon.h"
#include "bench.h"

/* A workload's `size` is how many puts are in flight, where that is more than one. */
struct beanstalk_plan {
	bool takes_jobs; /* reserves and deletes, in place of putting */
	bool switches_tubes;
	bool connects_anew;   /* for each put */
	size_t tubes_watched; /* by each reserve; one by default */
};

/* A trial's state during a round. */
struct beanstalk_stage {
	struct daemon daemon;
	const struct beanstalk_plan *plan;
	const char *body;
	size_t depth;
	const char **tubes; /* for a reserve, ended by NULL */
	void *client;	    /* the contender's own */
	/* Jobs that may yet be put or taken. It bounds the server's memory. */
	_Atomic int64_t allowance;
};

/* A contender's `detail`. */
struct beanstalk_way {
	void (*open)(struct beanstalk_stage *stage); /* optional, as is close */
	void (*work)(struct bench_thread *thread);
	void (*close)(struct beanstalk_stage *stage);
};

/* For a contender's `enters`. */
static inline bool beanstalk_switches_tubes(const struct bench_workload *workload)
{
	return ((const struct beanstalk_plan *)workload->detail)->switches_tubes;
}

/* Every contender's `run`. It checks the count of operations against the server's. */
void beanstalk_run(struct bench_trial *trial, struct bench_round *round);

/* Whether the thread should do `count` more operations, which this counts. */
bool beanstalk_goes_on(struct bench_thread *thread, size_t count);

/* The tube for a thread's nth put. */
const char *beanstalk_tube(const struct bench_thread *thread, uint64_t operation);

/* Puts the allowance's worth of jobs, for a round that takes them. In raw.c. */
void beanstalk_stock(const struct beanstalk_stage *stage, const struct bench_settings *settings);

#endif
