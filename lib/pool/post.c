/* Runs a user's function on the pool's strand. */
#include <stdlib.h>

#include "pool/core.h"
#include "pool/self.h"

struct posting {
	struct weir_task task;
	const struct weir_pool *pool;
	void (*function)(void *user);
	void *user;
};

static void run_posting(struct weir_task *task)
{
	struct posting *posting = container_of(task, struct posting, task);
	struct weir_frame frame;

	frame_enter(&frame, posting->pool);
	posting->function(posting->user);
	frame_leave(&frame);
	free(posting);
}

int weir_pool_post(struct weir_pool *pool, void (*function)(void *user), void *user)
{
	const int error = pool_enter(pool, __func__);
	struct posting *posting;

	if (error)
		return error;
	if (!function)
		return weir__fail_null(__func__, "function");
	posting = malloc(sizeof(*posting));
	if (!posting)
		return weir__fail_memory("a posted function");
	*posting = (struct posting){
		.task = {.run = run_posting}, .pool = pool, .function = function, .user = user};
	weir__strand_post_once(&pool->life.callbacks, &posting->task);
	return 0;
}
