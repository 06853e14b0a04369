/* What the pool knows of the calling thread. */
#ifndef WEIR_POOL_SELF_H
#define WEIR_POOL_SELF_H

#include <unistd.h>
#include <weir/pool.h>

#include "base/frame.h"

/* The time as fairness.c last read it. */
struct clock_reading {
	int64_t now;
	uint32_t tick; /* the low bits of the coarse clock */
	uint32_t uses_left;
};

struct self {
	/* Picks the thread's cache in each pool. Zero until its first claim, and after a fork. */
	uint32_t number;
	int id;
	struct weir_frames frames; /* their owners are pools */
	struct clock_reading reading;
};

extern WEIR_HIDDEN WEIR_THREAD_LOCAL struct self weir__self;

/* Gives the thread a number, that of an exited thread if there is one. False if out of memory. */
bool weir__self_enrol(void);

/* The kernel's id of this thread. */
static inline int weir__self_id(void)
{
	if (unlikely(!weir__self.id))
		weir__self.id = gettid();
	return weir__self.id;
}

static inline void frame_enter(struct weir_frame *frame, const struct weir_pool *pool)
{
	weir__frame_enter(&weir__self.frames, frame, pool);
}

static inline void frame_leave(const struct weir_frame *frame)
{
	weir__frame_leave(&weir__self.frames, frame);
}

static inline bool frame_is_inside(const struct weir_pool *pool)
{
	return weir__frames_include(&weir__self.frames, pool);
}

#endif
