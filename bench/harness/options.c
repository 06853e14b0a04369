/* The command line: which workloads to run, in what shape, and for how long. */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weir/pool.h>

#include "harness/harness.h"

#define MAX_THREADS 10000
#define MAX_PAYLOAD ((size_t)1 << 30)
#define MAX_DURATION (WEIR_MINUTE * 60 * 24)

static const char help[] =
	"usage: weir-bench [OPTION]... [WORKLOAD]...\n"
	"Times Weir beside its peers, in interleaved rounds. A WORKLOAD is a name from\n"
	"--list, a family, or \"all\". The default is the family \"pool\".\n"
	"\n"
	"  -t, --threads N       threads, or clients\n"
	"  -s, --size N          objects in the pool, or the like: 10, 1,000, 1M\n"
	"  -p, --payload BYTES   the size of a message: 0, 64, 60kB, 1MiB\n"
	"      --hold TIME       how long each object is held: 500ns, 0.2ms\n"
	"      --cores N         confine the run, with its servers, to N cores\n"
	"  -d, --duration TIME   for each workload, shared among its rounds (10s)\n"
	"  -r, --rounds N        for each contender (7)\n"
	"  -c, --contenders A,B  run only these\n"
	"  -j, --json            print an array of rows in place of tables\n"
	"  -l, --list            list the workloads\n"
	"  -h, --help            show this\n"
	"\n"
	"Targets are judged only in a workload's own shape, over five rounds or more.\n";

enum {
	OPTION_HOLD = 256,
	OPTION_CORES,
	OPTION_ONE_ROUND
};

static const struct option long_options[] = {
	{"threads", required_argument, NULL, 't'},
	{"size", required_argument, NULL, 's'},
	{"payload", required_argument, NULL, 'p'},
	{"hold", required_argument, NULL, OPTION_HOLD},
	{"cores", required_argument, NULL, OPTION_CORES},
	{"duration", required_argument, NULL, 'd'},
	{"rounds", required_argument, NULL, 'r'},
	{"contenders", required_argument, NULL, 'c'},
	{"json", no_argument, NULL, 'j'},
	{"list", no_argument, NULL, 'l'},
	{"help", no_argument, NULL, 'h'},
	{"one-round", no_argument, NULL, OPTION_ONE_ROUND},
	{NULL, 0, NULL, 0},
};

static size_t read_count(const char *option, size_t least, size_t most)
{
	const double count = parse_count(optarg);

	/* The tolerance is for 1.1k, which is not quite 1,100 in binary. */
	if (!(count >= (double)least && count <= (double)most && fabs(count - round(count)) < 1e-6))
		refuse("--%s takes a whole number from %zu to %zu, not \"%s\"", option, least, most,
		       optarg);
	return (size_t)round(count);
}

static int64_t read_span(const char *option, double bare_unit, int64_t least, int64_t most)
{
	const double span = parse_span(optarg, bare_unit);

	if (!(span >= (double)least && span <= (double)most))
		refuse("--%s takes a time from %s to %s, with a unit such as us, ms or s, not "
		       "\"%s\"",
		       option, format_span((double)least).text, format_span((double)most).text,
		       optarg);
	return llround(span);
}

static void read_option(struct options *options, int option)
{
	switch (option) {
	case 't':
		options->settings.threads = read_count("threads", 1, MAX_THREADS);
		break;
	case 's':
		options->settings.size = read_count("size", 1, WEIR_MAX_OBJECTS);
		break;
	case 'p':
		options->settings.payload = read_count("payload", 0, MAX_PAYLOAD);
		break;
	case OPTION_HOLD:
		options->settings.hold = read_span("hold", NAN, 0, WEIR_SECOND);
		break;
	case OPTION_CORES:
		options->settings.cores = read_count("cores", 1, bench_cores());
		break;
	case 'd':
		options->duration = read_span("duration", 1e9, WEIR_MILLISECOND, MAX_DURATION);
		break;
	case 'r':
		options->rounds = read_count("rounds", 1, MAX_ROUNDS);
		break;
	case 'c':
		options->contenders = optarg;
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		options->list = true;
		break;
	case OPTION_ONE_ROUND:
		options->one_round = true;
		break;
	case 'h':
		fputs(help, stdout);
		_Exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
	default:
		refuse("--help lists the options");
	}
}

static void select_workload(struct options *options, const struct bench_workload *workload)
{
	for (size_t i = 0; i < options->workload_count; i++)
		if (options->workloads[i] == workload)
			return;
	options->workloads[options->workload_count++] = workload;
}

static void select_workloads(struct options *options, const char *name)
{
	bool known = false;

	for (size_t i = 0; i < registry.workload_count; i++) {
		const struct bench_workload *workload = registry.workloads[i];

		if (options->one_round ? strcmp(workload->name, name) == 0
				       : workload_answers_to(workload, name)) {
			select_workload(options, workload);
			known = true;
		}
	}
	if (!known)
		refuse("there is no workload \"%s\"; --list names them", name);
}

struct bench_settings options_settings(const struct options *options,
				       const struct bench_workload *workload)
{
	const struct bench_settings *given = &options->settings;
	struct bench_settings settings = workload->defaults;

	if (given->threads && settings.threads)
		settings.threads = given->threads;
	if (given->size && settings.size)
		settings.size = given->size;
	if (given->payload != PAYLOAD_NOT_GIVEN && has_payload(workload))
		settings.payload = given->payload;
	if (given->hold != HOLD_NOT_GIVEN && has_hold(workload))
		settings.hold = given->hold;
	if (given->cores)
		settings.cores = given->cores;
	return settings;
}

static void require_use(const char *option, bool given, bool used)
{
	if (given && !used)
		refuse("--%s applies to none of these workloads", option);
}

static void check_settings(const struct options *options)
{
	struct bench_settings used = {0};

	for (size_t i = 0; i < options->workload_count; i++) {
		const struct bench_workload *workload = options->workloads[i];
		const struct bench_settings settings = options_settings(options, workload);
		const char *reason = workload->refuse ? workload->refuse(&settings) : NULL;

		if (reason)
			refuse("%s %s", workload->name, reason);
		used.threads += settings.threads;
		used.size += settings.size;
		used.payload += has_payload(workload);
		used.hold += settings.hold;
	}
	require_use("threads", options->settings.threads, used.threads);
	require_use("size", options->settings.size, used.size);
	require_use("payload", options->settings.payload != PAYLOAD_NOT_GIVEN, used.payload);
	require_use("hold", options->settings.hold > 0, used.hold);
}

static bool is_contender(const struct options *options, const char *name)
{
	const struct bench_contender *contenders[MAX_REGISTERED];

	for (size_t i = 0; i < options->workload_count; i++)
		for (size_t left = contenders_of(options->workloads[i], contenders); left--;)
			if (strcasecmp(contenders[left]->name, name) == 0)
				return true;
	return false;
}

static void check_contenders(const struct options *options)
{
	const char *list = options->contenders;

	do {
		const size_t length = strcspn(list, ", ");
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)length, list);
		if (!is_contender(options, name))
			refuse("these workloads have no contender \"%s\"; --list names them", name);
		list += length;
		list += strspn(list, ", ");
	} while (*list);
}

void options_parse(struct options *options, int count, char **arguments)
{
	int option;

	*options = (struct options){
		.settings = {.payload = PAYLOAD_NOT_GIVEN, .hold = HOLD_NOT_GIVEN},
		.duration = 10 * WEIR_SECOND,
		.rounds = 7,
	};
	/* NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet. */
	while ((option = getopt_long(count, arguments, "t:s:p:d:r:c:jlh", long_options, NULL)) >= 0)
		read_option(options, option);

	if (optind == count)
		select_workloads(options, "pool");
	for (int i = optind; i < count; i++)
		for (char *rest = arguments[i], *name; (name = strtok_r(rest, ", ", &rest));)
			select_workloads(options, name);
	if (!options->workload_count)
		refuse("a workload's name is empty; --list names them");
	check_settings(options);
	if (options->contenders)
		check_contenders(options);
}
