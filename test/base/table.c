/* The hash table and its hash. */
#include <stdio.h>
#include <stdlib.h>

#include "base/rcu.h"
#include "base/table.h"
#include "base/threads.h"
#include "support/test.h"

#define KEYS 100000

static struct record {
	struct weir_table_entry entry;
	char key[48];
	bool is_in;
} records[KEYS];

static struct weir_table table;

/* Keys of 1 to 40 bytes, that differ only in their last few. */
static void open_table(void)
{
	assert_ok(weir__threads_acquire());
	weir__table_init(&table);
	for (int i = 0; i < KEYS; i++) {
		records[i].entry.key = records[i].key;
		records[i].entry.length =
			(size_t)snprintf(records[i].key, sizeof(records[i].key), "%*d", i % 41, i);
	}
}

static void close_table(void)
{
	weir__table_destroy(&table);
	weir__threads_release();
}

static bool is_found(const struct record *record)
{
	return weir__table_find(&table, record->key, strlen(record->key)) == &record->entry;
}

static void toggle(struct record *record)
{
	if (record->is_in)
		weir__table_remove(&table, &record->entry);
	else
		assert_ok(weir__table_insert(&table, &record->entry));
	record->is_in = !record->is_in;
}

TEST(a_table_holds_just_what_was_inserted_and_not_removed)
{
	struct random random = random_start(0);
	size_t count = 0, cursor = 0;
	struct weir_table_entry *entry;

	open_table();
	for (size_t i = 0; i < 100000; i++) {
		struct record *record = &records[random_below(&random, 1 + i / 20)];

		assert_that(is_found(record) == record->is_in);
		toggle(record);
	}
	for (; (entry = weir__table_next(&table, &cursor)); count++)
		assert_that(container_of(entry, struct record, entry)->is_in);
	ck_assert_uint_eq(count, table.count);
	for (size_t i = 0; i < KEYS; i++)
		count -= records[i].is_in;
	ck_assert_uint_eq(count, 0);
	close_table();
}

TEST(keys_are_bytes_and_may_be_empty)
{
	struct weir_table_entry entries[] = {{NULL, 0, 0}, {"\0", 1, 0}, {"\0\0", 2, 0}};

	open_table();
	for (size_t i = 0; i < length_of(entries); i++) {
		ck_assert_ptr_null(weir__table_find(&table, "\0\0", i));
		assert_ok(weir__table_insert(&table, &entries[i]));
		ck_assert_ptr_eq(weir__table_find(&table, "\0\0", i), &entries[i]);
	}
	close_table();
}

TEST(a_table_grows_and_shrinks_in_few_steps_and_spreads_similar_keys)
{
	const size_t calls = faults_memory_calls_here();
	size_t displacement = 0, cursor = 0;
	const struct weir_table_entry *entry;

	open_table();
	for (size_t i = 0; i < KEYS; i++)
		toggle(&records[i]);
	while ((entry = weir__table_next(&table, &cursor)))
		displacement += (cursor - 1 - entry->hash) & table.cells->mask;
	/* A perfectly random hash gives about 0.3 a key at this load. */
	ck_assert_uint_lt(displacement, KEYS / 2);
	for (size_t i = 0; i < KEYS; i++)
		toggle(&records[i]);
	ck_assert_uint_lt(table.cells->mask, 64);
	ck_assert_uint_lt(faults_memory_calls_here() - calls, 40);
	close_table();
}

TEST(two_tables_hash_a_key_differently)
{
	struct weir_table other;

	weir__table_init(&table);
	weir__table_init(&other);
	ck_assert_uint_ne(weir__hash(&table.seed, "key", 3), weir__hash(&other.seed, "key", 3));
}

TEST(without_memory_an_insertion_fails_and_a_removal_works)
{
	size_t count = 0;

	open_table();
	while (count < 100)
		toggle(&records[count++]);
	faults_fail_all(FAULT_MEMORY);
	while (weir__table_insert(&table, &records[count].entry) == 0)
		count++;
	assert_fails(weir__table_insert(&table, &records[count].entry), -ENOMEM, "out of memory");
	while (count--) {
		ck_assert(is_found(&records[count]));
		weir__table_remove(&table, &records[count].entry);
	}
	faults_stop();
	close_table();
}

static atomic_bool has_finished;

static void resize_or_search(void *unused, size_t index)
{
	(void)unused;
	if (index == 0) {
		for (size_t first = 10; first + 2000 <= KEYS; first += 2000)
			for (size_t i = 0; i < 4000; i++)
				toggle(&records[first + i % 2000]);
		has_finished = true;
	}
	for (size_t i = 0; !has_finished; i++) {
		weir__rcu_read_lock();
		assert_that(is_found(&records[i % 10]));
		weir__rcu_read_unlock();
	}
}

TEST(a_key_that_stays_is_always_found_while_the_table_resizes)
{
	open_table();
	for (size_t i = 0; i < 10; i++)
		toggle(&records[i]);
	threads_run(3, resize_or_search, NULL);
	close_table();
}
