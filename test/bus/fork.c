/* A bus in a forked child. */
#include <unistd.h>

#include "bus/fixture.h"

static struct probe probe, childs;
static atomic_bool stop;

static bool is_refused_everything(void)
{
	struct weir_bus_stats stats;
	char *text;

	return send_number("t", 0, NO_WAIT) == WEIR_EFORKED &&
	       try_to_listen(&childs, (struct weir_bus_subscription){WEIR_BUS_TAGS("t")}) ==
		       WEIR_EFORKED &&
	       weir_bus_unsubscribe(bus, probe.id, NO_WAIT) == WEIR_EFORKED &&
	       weir_bus_get_stats(bus, &stats) == WEIR_EFORKED &&
	       weir_bus_render_metrics(&bus, 1, &text) == WEIR_EFORKED &&
	       weir_bus_close(bus, NO_WAIT) == WEIR_EFORKED &&
	       weir_bus_destroy(bus, NO_WAIT) == WEIR_EFORKED && !probe.contexts_freed;
}

static bool can_use_a_new_bus(void)
{
	return weir_bus_create(&bus, NULL) == 0 &&
	       try_to_listen(&childs, (struct weir_bus_subscription){WEIR_BUS_TAGS("t")}) > 0 &&
	       send_number("t", 0, NO_WAIT) == 1 && weir_bus_destroy(bus, HANG_GUARD) == 0 &&
	       childs.calls == 1;
}

static void keep_publishing(void *unused)
{
	(void)unused;
	while (!stop)
		assert_reaches(send_number("t", 0, HANG_GUARD), 1);
}

TEST(a_child_forked_under_load_is_refused_the_inherited_bus_and_can_make_its_own)
{
	struct thread *publisher;

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	publisher = thread_start(keep_publishing, NULL);
	for (int i = 0; i < 30; i++) {
		const pid_t child = fork();

		if (child == 0) {
			alarm(60);
			_exit(!is_refused_everything() + 2 * !can_use_a_new_bus());
		}
		await_child(child);
	}
	stop = true;
	thread_join(publisher);
	destroy_bus();
}
