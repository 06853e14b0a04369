/* The workloads and contenders that have registered, and how they are found by name. */
#include <string.h>

#include "harness/harness.h"

struct registry registry;

void bench_add_workloads(const struct bench_workload *workloads, size_t count)
{
	if (registry.workload_count + count > MAX_REGISTERED)
		bench_die("there are more than %d workloads", MAX_REGISTERED);
	for (size_t i = 0; i < count; i++)
		registry.workloads[registry.workload_count++] = &workloads[i];
}

void bench_add_contenders(const struct bench_contender *contenders, size_t count)
{
	if (registry.contender_count + count > MAX_REGISTERED)
		bench_die("there are more than %d contenders", MAX_REGISTERED);
	for (size_t i = 0; i < count; i++)
		registry.contenders[registry.contender_count++] = &contenders[i];
}

bool list_has(const char *list, const char *name)
{
	while (*list) {
		const size_t length = strcspn(list, ", ");

		if (length == strlen(name) && strncasecmp(list, name, length) == 0)
			return true;
		list += length;
		list += strspn(list, ", ");
	}
	return false;
}

bool workload_answers_to(const struct bench_workload *workload, const char *name)
{
	const size_t group = strcspn(workload->name, "/");

	return strcasecmp(name, workload->name) == 0 || strcasecmp(name, workload->family) == 0 ||
	       strcasecmp(name, "all") == 0 ||
	       (strlen(name) == group && strncasecmp(name, workload->name, group) == 0);
}

static size_t find_contenders(const struct bench_workload *workload, bool ours,
			      const struct bench_contender **found)
{
	size_t count = 0;

	for (size_t i = 0; i < registry.contender_count; i++) {
		const struct bench_contender *contender = registry.contenders[i];

		if (strcmp(contender->family, workload->family) == 0 &&
		    (strncmp(contender->name, "weir", 4) == 0) == ours &&
		    (!contender->enters || contender->enters(workload)))
			found[count++] = contender;
	}
	return count;
}

size_t contenders_of(const struct bench_workload *workload,
		     const struct bench_contender *found[MAX_REGISTERED])
{
	const size_t ours = find_contenders(workload, true, found);

	return ours + find_contenders(workload, false, found + ours);
}

bool has_payload(const struct bench_workload *workload)
{
	return workload->defaults.payload || workload->takes_payload;
}

bool has_hold(const struct bench_workload *workload)
{
	return workload->defaults.hold || workload->takes_hold;
}
