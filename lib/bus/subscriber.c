/* A subscriber's life: made, revealed to publishers, served, ended, finished and freed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/frame.h"
#include "base/name.h"
#include "base/rcu.h"
#include "base/sized.h"
#include "bus/bus.h"

/* Their owners are buses. Callbacks nest when one ends a subscription, perhaps on another bus. */
static WEIR_THREAD_LOCAL struct weir_frames callbacks;

bool weir__bus_is_calling(const struct weir_bus *bus)
{
	return weir__frames_include(&callbacks, bus);
}

/* Returns the size of its name and tags as strings, or an error. */
static int check_subscription(const struct weir_bus *bus,
			      const struct weir_bus_subscription *subscription)
{
	int size = (int)strnlen(subscription->name, WEIR_MAX_NAME) + 1;
	const int error =
		weir__bus_check_tag_count(bus, "subscription", subscription->tags,
					  subscription->tag_count, WEIR_BUS_MAX_SUBSCRIPTION_TAGS);

	if (error)
		return error;
	if (!subscription->handler)
		return weir_fail(-EINVAL, "%s: a subscription needs a handler", bus->name);
	if ((unsigned)subscription->overflow > WEIR_BUS_DROP_NEWEST)
		return weir_fail(-EINVAL, "%s: overflow is %d, which is no weir_bus_overflow",
				 bus->name, (int)subscription->overflow);
	if (subscription->reserved)
		return weir_fail(-EINVAL, "%s: a subscription's reserved field must be zero",
				 bus->name);
	if (weir__name_check(subscription->name, "subscription"))
		return -EINVAL;
	for (size_t i = 0; i < subscription->tag_count; i++) {
		const int length = weir__bus_measure_tag(bus, subscription->tags, i);

		if (length < 0)
			return length;
		size += length + 1;
	}
	return size;
}

static void free_subscriber(struct weir_ref *ref)
{
	free(container_of(ref, struct weir_subscriber, ref));
}

static struct weir_subscriber *make_subscriber(struct weir_bus *bus,
					       const struct weir_bus_subscription *subscription,
					       size_t text_size)
{
	const size_t alignment = alignof(struct weir_subscriber);
	struct weir_subscriber *subscriber = aligned_alloc(
		alignment, weir__round_up(sizeof(*subscriber) + text_size, alignment));
	char *end;

	if (!subscriber)
		return NULL;
	*subscriber = (struct weir_subscriber){
		.bus = bus,
		.by_id = {.key = &subscriber->id, .length = sizeof(subscriber->id)},
		.free_context = subscription->free_context,
		.tag_count = subscription->tag_count,
	};
	weir__mailbox_init(&subscriber->mailbox, subscription);
	weir__ref_init(&subscriber->ref, 1, free_subscriber);
	end = stpcpy(subscriber->text, subscription->name);
	for (size_t i = 0; i < subscription->tag_count; i++)
		end = stpcpy(end + 1, subscription->tags[i]);
	return subscriber;
}

static const char *next_string(const char *string)
{
	return string + strlen(string) + 1;
}

/* Under the bus's lock, as are the next two. */
static void remove_tags(const struct weir_subscriber *subscriber)
{
	const char *tag = subscriber->text;

	for (size_t i = 0; i < subscriber->tag_count; i++) {
		tag = next_string(tag);
		weir__index_remove(&subscriber->bus->index, tag, subscriber->id);
	}
}

/* After a failure it can be freed at once: no publisher follows an id that is not revealed. */
static int64_t enter(struct weir_bus *bus, struct weir_subscriber *subscriber)
{
	const char *tag = subscriber->text;
	int error = weir__bus_check_open(bus);

	subscriber->id = ++bus->last_id;
	for (size_t i = 0; i < subscriber->tag_count && !error; i++) {
		tag = next_string(tag);
		error = weir__index_add(&bus->index, tag, subscriber->id, &subscriber->mailbox);
	}
	if (!error)
		error = weir__table_insert(&bus->by_id, &subscriber->by_id);
	if (error) {
		remove_tags(subscriber);
		return error;
	}
	TAILQ_INSERT_TAIL(&bus->subscribers, subscriber, link);
	weir__index_reveal(&bus->index, subscriber->id);
	return subscriber->id;
}

/* True if the caller must finish it, after unlocking. */
static bool leave(struct weir_bus *bus, struct weir_subscriber *subscriber)
{
	const bool must_finish = weir__mailbox_end(&subscriber->mailbox);

	remove_tags(subscriber);
	weir__table_remove(&bus->by_id, &subscriber->by_id);
	TAILQ_REMOVE(&bus->subscribers, subscriber, link);
	TAILQ_INSERT_HEAD(&bus->subscribers, subscriber, link);
	return must_finish;
}

static int64_t subscribe(struct weir_bus *bus, const struct weir_bus_subscription *subscription)
{
	const int text_size = check_subscription(bus, subscription);
	struct weir_subscriber *subscriber;
	int64_t id;

	if (text_size < 0)
		return text_size;
	subscriber = make_subscriber(bus, subscription, (size_t)text_size);
	if (!subscriber)
		return weir__fail_memory("a subscriber");
	pthread_mutex_lock(&bus->lock);
	id = enter(bus, subscriber);
	pthread_mutex_unlock(&bus->lock);
	if (id < 0)
		free(subscriber);
	return id;
}

int64_t weir_bus_subscribe_sized(struct weir_bus *bus,
				 const struct weir_bus_subscription *subscription,
				 size_t subscription_size)
{
	struct weir_bus_subscription ours;
	int error = weir__bus_check_handle(bus, "weir_bus_subscribe");

	if (error)
		return error;
	if (!subscription)
		return weir__fail_null("weir_bus_subscribe", "subscription");
	error = weir__sized_import(&ours, sizeof(ours), subscription, subscription_size,
				   "struct weir_bus_subscription");
	if (error)
		return error;
	if (!ours.name)
		ours.name = "";
	return subscribe(bus, &ours);
}

static void drop_after_grace_period(struct weir_task *disposal)
{
	weir__ref_drop(&container_of(disposal, struct weir_subscriber, disposal)->ref);
}

static void call_free_context(const struct weir_subscriber *subscriber)
{
	struct weir_error_scope scope;
	struct weir_frame frame;

	weir__frame_enter(&callbacks, &frame, subscriber->bus);
	weir__error_scope_enter(&scope);
	subscriber->free_context(subscriber->mailbox.context);
	weir__error_scope_leave(&scope, 0);
	weir__frame_leave(&callbacks, &frame);
}

/* It has ended, and its handler is not running. The caller holds a reference to the bus. */
static void finish(struct weir_subscriber *subscriber)
{
	struct weir_bus *bus = subscriber->bus;

	weir__mailbox_discard(&subscriber->mailbox);
	if (subscriber->free_context)
		call_free_context(subscriber);
	pthread_mutex_lock(&bus->lock);
	weir__bus_stats_add(&bus->departed, &subscriber->mailbox);
	TAILQ_REMOVE(&bus->subscribers, subscriber, link);
	pthread_mutex_unlock(&bus->lock);
	weir__bell_ring(&subscriber->finished);
	weir__rcu_defer(&subscriber->disposal, drop_after_grace_period);
}

bool weir__subscriber_serve(struct weir_mailbox *mailbox)
{
	struct weir_subscriber *subscriber = weir__subscriber_of(mailbox);
	struct weir_bus *bus = subscriber->bus;
	enum weir_turn_outcome outcome;
	struct weir_frame frame;

	weir__frame_enter(&callbacks, &frame, bus);
	outcome = weir__mailbox_take_turn(mailbox);
	weir__frame_leave(&callbacks, &frame);
	if (outcome == WEIR_TURN_CUT_SHORT) {
		finish(subscriber);
		outcome = weir__mailbox_take_turn(mailbox);
	}
	if (outcome == WEIR_TURN_MORE)
		return true;
	/* Release: pairs with has_drained(). */
	if (outcome == WEIR_TURN_DRAINED &&
	    atomic_fetch_sub_explicit(&bus->draining, 1, memory_order_release) == 1)
		weir__bell_ring(&bus->drained);
	weir__ref_drop(&subscriber->ref);
	return false;
}

struct weir_subscriber_text weir__subscriber_text(const struct weir_subscriber *subscriber)
{
	const char *name = weir__subscriber_name(subscriber);
	struct weir_subscriber_text text;

	snprintf(text.text, sizeof(text.text), "subscriber %" PRId64 "%s%s%s", subscriber->id,
		 *name ? " (" : "", name, *name ? ")" : "");
	return text;
}

/* Call it under the bus's lock, which it drops. */
static int unsubscribe(struct weir_bus *bus, struct weir_subscriber *subscriber,
		       weir_duration timeout)
{
	const bool must_finish = leave(bus, subscriber);
	/* Finishing takes the lock before it rings, so this is in time. */
	const uint32_t heard = must_finish ? 0 : weir__bell_listen(&subscriber->finished);
	int error = 0;

	weir__ref_take(&subscriber->ref);
	weir__ref_take(&bus->ref);
	pthread_mutex_unlock(&bus->lock);
	if (must_finish)
		finish(subscriber);
	else if (!weir__bus_is_calling(bus) &&
		 !weir__bell_wait(&subscriber->finished, heard, weir__deadline(timeout)))
		error = weir_fail(-ETIMEDOUT, "%s: %s is ended, but its handler is still running",
				  bus->name, weir__subscriber_text(subscriber).text);
	weir__ref_drop(&subscriber->ref);
	weir__ref_drop(&bus->ref);
	return error;
}

int weir_bus_unsubscribe(struct weir_bus *bus, int64_t id, weir_duration timeout)
{
	const int error = weir__bus_check_handle(bus, "weir_bus_unsubscribe");
	struct weir_table_entry *entry;

	if (error)
		return error;
	pthread_mutex_lock(&bus->lock);
	entry = weir__table_find(&bus->by_id, &id, sizeof(id));
	if (entry)
		return unsubscribe(bus, container_of(entry, struct weir_subscriber, by_id),
				   timeout);
	pthread_mutex_unlock(&bus->lock);
	return weir_fail(-ENOENT, "%s: there is no subscriber %" PRId64, bus->name, id);
}

void weir__bus_unsubscribe_all(struct weir_bus *bus)
{
	pthread_mutex_lock(&bus->lock);
	while (bus->by_id.count) {
		struct weir_subscriber *newest = TAILQ_LAST(&bus->subscribers, weir_subscribers);

		if (leave(bus, newest)) {
			pthread_mutex_unlock(&bus->lock);
			finish(newest);
			pthread_mutex_lock(&bus->lock);
		}
	}
	pthread_mutex_unlock(&bus->lock);
}
