/* What the harness's own files share. Workloads and contenders need only bench.h. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdio.h>

#include "bench.h"

#define MAX_REGISTERED 512
#define MAX_ROUNDS 1000
/* With fewer, a median says too little for a target to be judged. */
#define ROUNDS_TO_JUDGE 5
#define EXIT_USAGE 2

/* bench_die(), for a mistake on the command line. */
_Noreturn void refuse(const char *format, ...) WEIR_PRINTF(1, 2);

/* registry.c */

struct registry {
	const struct bench_workload *workloads[MAX_REGISTERED];
	size_t workload_count;
	const struct bench_contender *contenders[MAX_REGISTERED];
	size_t contender_count;
};

extern struct registry registry;

/* Whether `name` is in a list with commas between. */
bool list_has(const char *list, const char *name);
bool workload_answers_to(const struct bench_workload *workload, const char *name);
/* Fills `found` with the workload's contenders, Weir's first, and returns how many. */
size_t contenders_of(const struct bench_workload *workload,
		     const struct bench_contender *found[MAX_REGISTERED]);
bool has_payload(const struct bench_workload *workload);
bool has_hold(const struct bench_workload *workload);

/* options.c */

#define PAYLOAD_NOT_GIVEN SIZE_MAX
#define HOLD_NOT_GIVEN (-1)

struct options {
	const struct bench_workload *workloads[MAX_REGISTERED];
	size_t workload_count;
	struct bench_settings settings; /* where not given, zero or one of those two */
	const char *contenders;		/* a list, or NULL for all */
	int64_t duration;		/* of one workload */
	size_t rounds;
	bool json;
	bool list;
	bool one_round; /* this is the child of child_round() */
};

/* Ends the program after --help, or if the options are wrong. */
void options_parse(struct options *options, int count, char **arguments);
struct bench_settings options_settings(const struct options *options,
				       const struct bench_workload *workload);

/* threads.c */

/* Keeps this thread, and all that it starts later, to `count` cores. Zero lifts the limit. */
void cores_limit(size_t count);

/* quantity.c */

struct text {
	char text[32];
};

/* Both return NaN for what they cannot read. `bare_unit` is that of a number without one. */
double parse_count(const char *text);
double parse_span(const char *text, double bare_unit);
struct text format_count(double count);
struct text format_span(double span);

/* contest.c */

struct entry {
	struct bench_trial trial;
	struct bench_round *rounds;
	double figures[BENCH_METRICS]; /* NaN where not measured */
};

/* One workload, run by all its contenders. */
struct contest {
	const struct bench_workload *workload;
	struct bench_settings settings;
	size_t rounds;
	int64_t round_duration;
	struct entry *entries;
	size_t entry_count;
};

void contest_run(struct contest *contest, const struct options *options,
		 const struct bench_workload *workload);
void contest_free(struct contest *contest);
/* The child's side of child_round(). */
void contest_serve_round(const struct options *options);

/* process.c */

/* Runs one round in a new process, which writes its struct bench_round to a pipe. */
void child_round(const struct bench_trial *trial, struct bench_round *round);

/* figures.c */

struct metric {
	const char *key;     /* in JSON */
	const char *heading; /* in the table; NULL to leave it out */
	const char *phrase;  /* in a target */
	struct text (*format)(double figure);
	bool lower_is_better;
};

extern const struct metric metrics[BENCH_METRICS];

struct verdict {
	const struct bench_target *target;
	const struct entry *entry;
	double value; /* the figure, or its ratio to the peer's */
	bool judged;  /* not after few rounds, or with changed settings */
	bool met;
};

double round_rate(const struct bench_round *round);
void figures_compute(struct contest *contest);
/* Gives a verdict on each target whose contenders ran, and returns how many. */
size_t figures_judge(const struct contest *contest, struct verdict *verdicts);

#define MAX_TARGETS BENCH_LENGTH(((struct bench_workload *)0)->targets)

/* table.c and json.c */

void table_list_workloads(void);
void table_print(const struct contest *contest);
void json_add_rows(const struct contest *contest);
void json_print_rows(void);

#endif
