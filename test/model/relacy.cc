/*
 * Keeps one of Relacy's records for each place that is accessed. It uses the
 * layer below rl::atomic and rl::var, as a record has to start from a value that
 * is already in memory, and as scheduler.c decides when threads switch.
 */
#include "model/relacy.h"

#include <algorithm>
#include <relacy/relacy.hpp>

#undef new
#undef delete

namespace
{
using thread_info = rl::thread_info<RELACY_THREADS>;

/* Covers the bytes that have always been accessed together. */
struct plain_record {
	rl::var_data_impl<RELACY_THREADS> accesses;
	size_t place, size;
};

struct atomic_record {
	rl::atomic_data_impl<RELACY_THREADS> stores;
	uint64_t values[rl::atomic_history_size];
};

/* Number zero stands for none. */
template <typename record, size_t capacity> struct records {
	uint16_t numbers[RELACY_PLACES];
	record all[capacity];
	uint16_t used;

	record &add()
	{
		if (++used == capacity)
			abort();
		return all[used];
	}

	void forget(size_t places)
	{
		std::fill_n(numbers, places, 0);
		used = 0;
	}
};

records<plain_record, 16384> plains;
records<atomic_record, 2048> atomics;
thread_info *threads[RELACY_THREADS];
bool is_suspended[RELACY_THREADS];
void (*begin_execution)(void);
void (*thread_body)(unsigned thread);

rl::thread_info_base &self()
{
	return *rl::ctx().threadx_;
}

struct execution : rl::test_suite<execution, RELACY_THREADS> {
	void before()
	{
		begin_execution();
	}

	void thread(unsigned index)
	{
		threads[index] = static_cast<thread_info *>(&self());
		thread_body(index);
	}
};

plain_record &plain_at(size_t place, size_t size)
{
	plain_record &whole = plains.all[plains.numbers[place]];

	if (whole.place == place && whole.size == size)
		return whole;
	plain_record &part = plains.add();

	part = {whole.accesses, place, size};
	std::fill_n(plains.numbers + place, size, plains.used);
	return part;
}

/* A new record has one store, which happened before everything. */
atomic_record &atomic_at(size_t place, uint64_t latest)
{
	if (atomics.numbers[place])
		return atomics.all[atomics.numbers[place]];
	atomic_record &record = atomics.add();
	auto &first = record.stores.history_[0];

	for (auto &store : record.stores.history_)
		store.busy_ = false;
	first = {};
	first.busy_ = true;
	std::fill_n(first.first_seen_order_, RELACY_THREADS, rl::timestamp_t(-1));
	record.stores.current_index_ = 0;
	record.values[0] = latest;
	atomics.numbers[place] = atomics.used;
	return record;
}
} // namespace

void relacy_run(unsigned executions, void (*begin)(void), void (*body)(unsigned thread))
{
	std::ostream nowhere(nullptr);
	rl::test_params params;

	begin_execution = begin;
	thread_body = body;
	params.iteration_count = executions;
	params.output_stream = params.progress_stream = &nowhere;
	if (!rl::simulate<execution>(params))
		abort();
}

void relacy_suspend(void)
{
	is_suspended[self().index_] = true;
	rl::ctx().park_current_thread(false, false, false, RL_INFO);
	self().last_yield_ = 0; /* or Relacy would stop giving it stale values */
}

void relacy_resume(unsigned thread)
{
	if (is_suspended[thread])
		rl::ctx().unpark_thread(rl::thread_id_t(thread), false, RL_INFO);
	is_suspended[thread] = false;
}

void relacy_forget(size_t places)
{
	plains.forget(places);
	atomics.forget(places);
}

bool relacy_touch(size_t place, size_t size, bool writes)
{
	const size_t end = place + size;

	if (writes)
		std::fill_n(atomics.numbers + place, size, 0);
	for (size_t next = place; place < end; place = next) {
		while (next < end && plains.numbers[next] == plains.numbers[place])
			next++;
		auto &accesses = plain_at(place, next - place).accesses;

		if (!(writes ? accesses.store(self()) : accesses.load(self())))
			return false;
	}
	return true;
}

uint64_t relacy_load(size_t place, uint64_t latest, int order)
{
	atomic_record &record = atomic_at(place, latest);

	if (order == __ATOMIC_RELAXED)
		return record.values[self().atomic_load_relaxed(&record.stores)];
	if (order == __ATOMIC_SEQ_CST)
		return record.values[self().atomic_load_seq_cst(&record.stores)];
	return record.values[self().atomic_load_acquire(&record.stores)];
}

void relacy_load_latest(size_t place, uint64_t latest, int order)
{
	atomic_record &record = atomic_at(place, latest);

	if (order == __ATOMIC_RELAXED)
		self().atomic_load_relaxed_rmw(&record.stores);
	else
		self().atomic_load_acquire_rmw(&record.stores);
}

void relacy_store(size_t place, uint64_t latest, uint64_t value, int order)
{
	atomic_record &record = atomic_at(place, latest);

	if (order == __ATOMIC_RELAXED)
		record.values[self().atomic_store_relaxed(&record.stores)] = value;
	else if (order == __ATOMIC_SEQ_CST)
		record.values[self().atomic_store_seq_cst(&record.stores)] = value;
	else
		record.values[self().atomic_store_release(&record.stores)] = value;
}

void relacy_update(size_t place, uint64_t latest, uint64_t value, int order)
{
	using base = rl::thread_info_base;
	/* In the order of memory_order. */
	static unsigned (base::*const updates[])(rl::atomic_data *, bool &) = {
		&base::atomic_rmw_relaxed, &base::atomic_rmw_acquire, &base::atomic_rmw_acquire,
		&base::atomic_rmw_release, &base::atomic_rmw_acq_rel, &base::atomic_rmw_seq_cst,
	};
	atomic_record &record = atomic_at(place, latest);
	bool was_unseen;

	record.values[(self().*updates[order])(&record.stores, was_unseen)] = value;
}

void relacy_fence(unsigned thread, int order)
{
	thread_info *fenced = threads[thread];

	if (!fenced || order == __ATOMIC_RELAXED)
		return;
	if (order == __ATOMIC_SEQ_CST)
		fenced->atomic_thread_fence_seq_cst(rl::ctx().seq_cst_fence_order_);
	if (order != __ATOMIC_RELEASE)
		fenced->atomic_thread_fence_acquire();
	if (order >= __ATOMIC_RELEASE)
		fenced->atomic_thread_fence_release();
}
