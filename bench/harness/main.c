/* weir-bench: times Weir beside its peers. */
#include <stdlib.h>

#include "harness/harness.h"

static void run_workloads(const struct options *options)
{
	for (size_t i = 0; i < options->workload_count; i++) {
		struct contest contest;

		contest_run(&contest, options, options->workloads[i]);
		if (options->json)
			json_add_rows(&contest);
		else if (contest.entry_count)
			table_print(&contest);
		contest_free(&contest);
	}
	if (options->json)
		json_print_rows();
}

int main(int count, char **arguments)
{
	struct options options;

	options_parse(&options, count, arguments);
	if (options.list)
		table_list_workloads();
	else if (options.one_round)
		contest_serve_round(&options);
	else
		run_workloads(&options);
	if (fflush(stdout) != 0 || ferror(stdout))
		bench_die("cannot write the results");
	return EXIT_SUCCESS;
}
