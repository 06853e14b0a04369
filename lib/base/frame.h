/*
 * Marks that a thread is inside a user's callback, from which a call that waits
 * for the callback's owner would never return. Callbacks nest, so the marks form
 * a stack. Each library keeps its own in thread-local data, and knows its owners' type.
 */
#ifndef WEIR_BASE_FRAME_H
#define WEIR_BASE_FRAME_H

#include "base/internal.h"

/* It lies on the stack of the function that makes the callback. */
struct weir_frame {
	const void *owner;
	const struct weir_frame *outer;
};

/* All zero: the thread is in no callback. */
struct weir_frames {
	const struct weir_frame *innermost;
};

static inline void weir__frame_enter(struct weir_frames *frames, struct weir_frame *frame,
				     const void *owner)
{
	*frame = (struct weir_frame){.owner = owner, .outer = frames->innermost};
	frames->innermost = frame;
}

static inline void weir__frame_leave(struct weir_frames *frames, const struct weir_frame *frame)
{
	frames->innermost = frame->outer;
}

/* Whether the thread is in one of the owner's callbacks, however deeply. */
static inline bool weir__frames_include(const struct weir_frames *frames, const void *owner)
{
	const struct weir_frame *frame = frames->innermost;

	while (frame && frame->owner != owner)
		frame = frame->outer;
	return frame != NULL;
}

#endif
