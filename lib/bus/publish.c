/*
 * Publishing. An attempt locks every matching mailbox, by rising id, and makes
 * sure of room and memory in each before it stores in any. So a message reaches
 * all its subscribers or none. A publisher that has to wait for room holds no
 * lock and is in no read section, and afterwards it matches afresh.
 */
#include "base/clock.h"
#include "base/rcu.h"
#include "bus/bus.h"
#include "bus/waiter.h"

struct publication {
	struct weir_bus *bus;
	struct weir_parcel parcel;
	weir_duration timeout;
	struct weir_mailbox *locked; /* linked by next_locked */
	struct weir_mailbox *full;   /* what stopped the last attempt, with a reference */
	struct weir_waiter *waiter;  /* NULL at the first attempt */
	struct weir_lineup woken;    /* with a reference to the bus, unless it is empty */
	uint8_t tag_lengths[WEIR_BUS_MAX_MESSAGE_TAGS];
};

static int fail_too_large(const struct weir_bus *bus)
{
	return weir_fail(-EMSGSIZE, "%s: the message is larger than max_message_size, %zu bytes",
			 bus->name, bus->max_message_size);
}

static int measure_headers(const struct weir_bus *bus, struct weir_parcel *parcel)
{
	const struct weir_bus_message *message = parcel->message;
	const size_t count = message->header_count;
	const size_t allowance = bus->max_message_size - message->size;
	size_t text_size = 0;

	if (!message->headers)
		return weir__fail_null("weir_bus_publish", "headers");
	if (count > WEIR_BUS_MAX_HEADERS)
		return weir_fail(-E2BIG, "%s: a message may have %d headers, and this has %zu",
				 bus->name, WEIR_BUS_MAX_HEADERS, count);
	for (size_t i = 0; i < count; i++) {
		const struct weir_bus_header *header = &message->headers[i];

		if (!header->name || !header->value)
			return weir_fail(-EINVAL, "%s: headers[%zu].%s is NULL", bus->name, i,
					 header->name ? "value" : "name");
		text_size += strnlen(header->name, allowance + 1);
		text_size += strnlen(header->value, allowance + 1);
		if (text_size > allowance)
			return fail_too_large(bus);
	}
	parcel->payload_size = weir__headers_offset(message->size) + text_size +
			       count * (sizeof(struct weir_bus_header) + 2);
	return 0;
}

WEIR_INLINE int check_message(struct publication *publication)
{
	const struct weir_bus *bus = publication->bus;
	const struct weir_bus_message *message = publication->parcel.message;
	const int error = weir__bus_check_tag_count(bus, "message", message->tags,
						    message->tag_count, WEIR_BUS_MAX_MESSAGE_TAGS);

	if (error)
		return error;
	for (size_t i = 0; i < message->tag_count; i++) {
		const int length = weir__bus_measure_tag(bus, message->tags, i);

		if (length < 0)
			return length;
		publication->tag_lengths[i] = (uint8_t)length;
	}
	if (unlikely(message->size > bus->max_message_size))
		return fail_too_large(bus);
	if (unlikely(!message->body && message->size))
		return weir__fail_null("weir_bus_publish", "body");
	publication->parcel.payload_size = message->size;
	return message->header_count ? measure_headers(bus, &publication->parcel) : 0;
}

/* In a read section, as is everything down to attempt(). */
WEIR_INLINE void begin_match(struct weir_match *match, const struct publication *publication)
{
	const struct weir_bus_message *message = publication->parcel.message;
	const struct weir_index *index = &publication->bus->index;

	weir__match_begin(match, index);
	for (size_t i = 0; i < message->tag_count; i++)
		weir__match_add(match, index, message->tags[i], publication->tag_lengths[i]);
}

WEIR_INLINE struct weir_place *place_at(const struct publication *publication,
					const struct weir_mailbox *mailbox)
{
	return unlikely(publication->waiter) ? weir__waiter_place(publication->waiter, mailbox)
					     : NULL;
}

static bool may_wait(const struct publication *publication)
{
	return publication->timeout.ns > 0 && !weir__bus_is_calling(publication->bus);
}

/* Only at the first attempt, so that giving way never makes a publish fail. */
WEIR_INLINE bool gives_way(const struct publication *publication,
			   const struct weir_mailbox *mailbox)
{
	return unlikely(weir__line_is_due(&mailbox->line)) && !publication->waiter &&
	       may_wait(publication);
}

/* -EAGAIN, with no message yet, if a publisher has to wait for this locked mailbox. */
WEIR_INLINE int make_sure_of(struct publication *publication, struct weir_mailbox *mailbox)
{
	if (gives_way(publication, mailbox) ||
	    weir__mailbox_is_full(mailbox, place_at(publication, mailbox))) {
		if (mailbox->overflow == WEIR_BUS_WAIT) {
			weir__ref_take(&weir__subscriber_of(mailbox)->ref);
			publication->full = mailbox;
			return -EAGAIN;
		}
		if (mailbox->overflow == WEIR_BUS_DROP_NEWEST) {
			mailbox->matched_tag = NULL;
			return 0;
		}
	}
	if (likely(weir__queue_fits(&mailbox->arrivals, publication->parcel.record_size)) ||
	    weir__mailbox_extend(mailbox, &publication->bus->chunks))
		return 0;
	return weir__fail_memory("a mailbox");
}

WEIR_INLINE int lock_matches(struct publication *publication)
{
	struct weir_mailbox *mailbox, **link = &publication->locked;
	struct weir_match match;
	const char *tag;
	int error = 0;

	begin_match(&match, publication);
	while (!error && (mailbox = weir__match_next(&match, &tag))) {
		weir__lock(&mailbox->lock);
		if (unlikely(weir__mailbox_has_ended(mailbox))) {
			weir__unlock(&mailbox->lock);
			continue;
		}
		*link = mailbox;
		link = &mailbox->next_locked;
		mailbox->matched_tag = tag;
		error = make_sure_of(publication, mailbox);
	}
	*link = NULL;
	return error;
}

static void unlock_all(struct weir_mailbox *locked)
{
	while (locked) {
		struct weir_mailbox *mailbox = locked;

		locked = mailbox->next_locked;
		weir__unlock(&mailbox->lock);
	}
}

WEIR_INLINE bool store(struct publication *publication, struct weir_mailbox *mailbox)
{
	if (unlikely(!mailbox->matched_tag)) {
		mailbox->dropped++;
		return false;
	}
	if (unlikely(mailbox->overflow == WEIR_BUS_DROP_OLDEST))
		weir__mailbox_push_out(mailbox);
	if (unlikely(mailbox->line.length))
		weir__line_note_store(&mailbox->line, place_at(publication, mailbox));
	if (weir__mailbox_store(mailbox, &publication->parcel)) {
		/* A handler may destroy the bus before this mailbox has been scheduled. */
		if (!publication->woken.first)
			weir__ref_take(&publication->bus->ref);
		weir__ref_take(&weir__subscriber_of(mailbox)->ref);
		weir__lineup_add(&publication->woken, mailbox);
	}
	return true;
}

static int count_unmatched(struct weir_bus *bus)
{
	count_one(&bus->unmatched);
	return 0;
}

WEIR_INLINE int store_and_unlock_all(struct publication *publication)
{
	struct weir_mailbox *locked = publication->locked;
	int reached = 0;

	if (!locked)
		return count_unmatched(publication->bus);
	locked->publishes++;
	while (locked) {
		struct weir_mailbox *mailbox = locked;

		locked = mailbox->next_locked;
		reached += store(publication, mailbox);
		weir__unlock(&mailbox->lock);
	}
	return reached;
}

static int attempt(struct publication *publication)
{
	int result;

	publication->woken = (struct weir_lineup){0};
	weir__rcu_read_lock();
	result = lock_matches(publication);
	if (likely(!result))
		result = weir__bus_check_open(publication->bus);
	if (likely(!result))
		result = store_and_unlock_all(publication);
	else
		unlock_all(publication->locked);
	weir__rcu_read_unlock();
	if (publication->woken.first) {
		weir__crew_schedule(&publication->bus->crew, publication->woken);
		weir__ref_drop(&publication->bus->ref);
	}
	return result;
}

static int refuse(struct weir_bus *bus, const struct weir_subscriber *subscriber,
		  weir_duration timeout)
{
	count_one(&bus->refused);
	if (weir__bus_is_calling(bus))
		return weir_fail(-EAGAIN,
				 "%s: the mailbox of %s is full, and a handler does not wait",
				 bus->name, weir__subscriber_text(subscriber).text);
	return weir_fail(-ETIMEDOUT, "%s: the mailbox of %s is still full after %s", bus->name,
			 weir__subscriber_text(subscriber).text,
			 weir__span_text(weir__after(0, timeout.ns)).text);
}

static WEIR_NOINLINE int wait_and_retry(struct publication *publication)
{
	struct weir_bus *bus = publication->bus;
	bool waits = may_wait(publication);
	struct weir_waiter waiter;
	int result;

	weir__waiter_init(&waiter, weir__parcel_weight(&publication->parcel), &bus->closed,
			  weir__deadline(publication->timeout));
	publication->waiter = &waiter;
	do {
		struct weir_subscriber *subscriber = weir__subscriber_of(publication->full);

		publication->full = NULL;
		if (waits)
			weir__waiter_wait(&waiter, &subscriber->mailbox);
		result = weir__bus_check_open(bus);
		if (!result)
			result = waits ? attempt(publication)
				       : refuse(bus, subscriber, publication->timeout);
		weir__ref_drop(&subscriber->ref);
		waits = waits && weir__clock_now() < waiter.deadline;
	} while (publication->full);
	weir__waiter_leave(&waiter);
	publication->waiter = NULL;
	return result;
}

static WEIR_NOINLINE bool has_topic(const struct publication *publication)
{
	struct weir_match match;

	weir__rcu_read_lock();
	begin_match(&match, publication);
	weir__rcu_read_unlock();
	return match.count != 0;
}

/* The copy is made outside any lock or read section, and only if someone may want it. */
static int share_payload(struct publication *publication)
{
	struct weir_parcel *parcel = &publication->parcel;

	parcel->shared = weir__chunk_get(&publication->bus->chunks, parcel->payload_size);
	if (!parcel->shared)
		return weir__fail_memory("a message");
	weir__payload_write(parcel->shared->bytes, parcel->message);
	parcel->shared->used = parcel->payload_size;
	parcel->record_size = weir__record_size(sizeof(struct weir_chunk *));
	return 0;
}

WEIR_INLINE int send(struct publication *publication)
{
	int result = attempt(publication);
	const bool is_blocked = publication->full != NULL;

	if (unlikely(is_blocked)) {
		/* In case the bus is destroyed while this waits. */
		weir__ref_take(&publication->bus->ref);
		result = wait_and_retry(publication);
	}
	if (publication->parcel.shared)
		weir__ref_drop(&publication->parcel.shared->ref);
	if (unlikely(is_blocked))
		weir__ref_drop(&publication->bus->ref);
	return result;
}

int weir_bus_publish(struct weir_bus *bus, const struct weir_bus_message *message,
		     weir_duration timeout)
{
	struct publication publication; /* too large to clear */
	int error = weir__bus_check_handle(bus, "weir_bus_publish");

	if (error)
		return error;
	if (unlikely(!message))
		return weir__fail_null("weir_bus_publish", "message");
	publication.bus = bus;
	publication.parcel = (struct weir_parcel){.message = message};
	publication.timeout = timeout;
	publication.full = NULL;
	publication.waiter = NULL;
	error = check_message(&publication);
	if (!error)
		error = weir__bus_check_open(bus);
	if (error)
		return error;
	if (publication.parcel.payload_size <= WEIR_LARGEST_SMALL_PAYLOAD)
		publication.parcel.record_size = weir__record_size(publication.parcel.payload_size);
	else if (!has_topic(&publication))
		return count_unmatched(bus);
	else
		error = share_payload(&publication);
	return error ? error : send(&publication);
}
