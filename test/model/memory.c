/*
 * The subject's variables and heap. Real memory holds the newest value of each
 * place, and Relacy the older ones. Stacks and thread-local data are not modelled.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "model/checker.h"

#define MOST_DATA 16384
#define MOST_LOCALS 256
#define TRACE_LENGTH 400
#define NOWHERE SIZE_MAX

struct range {
	char *start;
	size_t size;
};

static struct range data, locals;
static char first_data[MOST_DATA];
static char thread_locals[RELACY_THREADS][MOST_LOCALS];
static const struct link_map *module;

/* Nothing is used twice in an execution, so every use after free is seen. */
static alignas(WEIR_CACHE_LINE) char heap[RELACY_PLACES - MOST_DATA];
static bool is_freed[RELACY_PLACES];
static size_t heap_used;

static struct event {
	const char *kind;
	const void *code;
	size_t place;
	uint64_t value;
	unsigned thread;
} trace[TRACE_LENGTH];
static size_t traced;

static int find_data(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (size_t i = 0; info->dlpi_addr == module->l_addr && i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			data = (struct range){(char *)(info->dlpi_addr + segment->p_vaddr),
					      segment->p_memsz};
	}
	return 0;
}

void memory_adopt(void *subject)
{
	char *const *bounds = dlsym(subject, "model_locals");

	model_assert(bounds && dlinfo(subject, RTLD_DI_LINKMAP, &module) == 0);
	dl_iterate_phdr(find_data, NULL);
	locals = (struct range){bounds[0], (size_t)(bounds[1] - bounds[0])};
	model_assert(data.size && data.size <= MOST_DATA && locals.size <= MOST_LOCALS);
	memcpy(first_data, data.start, data.size);
}

void memory_reset(void)
{
	memcpy(data.start, first_data, data.size);
	for (size_t i = 0; i < RELACY_THREADS; i++)
		memcpy(thread_locals[i], locals.start, locals.size);
	memset(heap, 0, heap_used);
	memset(is_freed + MOST_DATA, 0, heap_used);
	relacy_forget(MOST_DATA + heap_used);
	heap_used = 0;
	traced = 0;
}

void memory_switch(unsigned from, unsigned to)
{
	memcpy(thread_locals[from], locals.start, locals.size);
	memcpy(locals.start, thread_locals[to], locals.size);
}

static size_t offset_in(const void *address, const char *start)
{
	return (uintptr_t)address - (uintptr_t)start;
}

static size_t place_of(const void *address)
{
	if (offset_in(address, heap) < sizeof(heap))
		return MOST_DATA + offset_in(address, heap);
	if (offset_in(address, data.start) < data.size &&
	    offset_in(address, locals.start) >= locals.size)
		return offset_in(address, data.start);
	return NOWHERE;
}

static void note(const char *kind, const void *code, size_t place, uint64_t value)
{
	trace[traced++ % TRACE_LENGTH] = (struct event){kind, code, place, value, running};
}

static size_t in_module(const void *code)
{
	return code ? (uintptr_t)code - 1 - module->l_addr : 0;
}

void memory_print_trace(void)
{
	for (size_t i = traced > TRACE_LENGTH ? traced - TRACE_LENGTH : 0; i < traced; i++) {
		const struct event *event = &trace[i % TRACE_LENGTH];

		printf("# %#zx thread %u: %s place %zu, %#llx\n", in_module(event->code),
		       event->thread, event->kind, event->place, (unsigned long long)event->value);
	}
}

/* Returns the place, or NOWHERE if the access is not modelled. */
static size_t check_access(const void *address, size_t size, bool writes, const void *code)
{
	const size_t place = place_of(address);

	if (place == NOWHERE)
		return NOWHERE;
	if (is_freed[place])
		model_fail("use after free of place %zu at %#zx", place, in_module(code));
	if (is_racing && !relacy_touch(place, size, writes))
		model_fail("data race on place %zu at %#zx", place, in_module(code));
	return is_racing ? place : NOWHERE;
}

void memory_touch(const void *address, size_t size, bool writes, const void *code)
{
	const size_t place = check_access(address, size, writes, code);

	if (place != NOWHERE && writes && size > 1) /* text would flood the trace */
		note("plain write to", code, place, size);
}

void *memory_take(size_t size, size_t alignment)
{
	const size_t start = (heap_used + sizeof(size) + alignment - 1) / alignment * alignment;

	model_assert(start + size <= sizeof(heap));
	memcpy(heap + start - sizeof(size), &size, sizeof(size));
	heap_used = start + size;
	return heap + start;
}

void memory_give_back(void *address, const void *code)
{
	size_t size;

	model_assert(offset_in(address, heap) < heap_used);
	memcpy(&size, (char *)address - sizeof(size), sizeof(size));
	memory_touch(address, size, true, code);
	memset(is_freed + place_of(address), true, size);
}

uint64_t memory_peek(const struct access *access)
{
	switch (access->size) {
	case sizeof(uint8_t):
		return *(uint8_t *)access->address;
	case sizeof(uint16_t):
		return *(uint16_t *)access->address;
	case sizeof(uint32_t):
		return *(uint32_t *)access->address;
	default:
		return *(uint64_t *)access->address;
	}
}

static void poke(const struct access *access, uint64_t value)
{
	switch (access->size) {
	case sizeof(uint8_t):
		*(uint8_t *)access->address = (uint8_t)value;
		break;
	case sizeof(uint16_t):
		*(uint16_t *)access->address = (uint16_t)value;
		break;
	case sizeof(uint32_t):
		*(uint32_t *)access->address = (uint32_t)value;
		break;
	default:
		*(uint64_t *)access->address = value;
	}
}

/* Like a plain read, an atomic access races with a plain write and with nothing else. */
static size_t check_atomic(const struct access *access)
{
	return check_access(access->address, access->size, false, access->code);
}

uint64_t memory_load(const struct access *access)
{
	const size_t place = check_atomic(access);
	const uint64_t latest = memory_peek(access);
	uint64_t value;

	if (place == NOWHERE)
		return latest;
	value = relacy_load(place, latest, access->order);
	note(value == latest ? "load of" : "STALE load of", access->code, place, value);
	return value;
}

void memory_load_latest(const struct access *access)
{
	const size_t place = check_atomic(access);

	if (place == NOWHERE)
		return;
	relacy_load_latest(place, memory_peek(access), access->order);
	note("failed CAS on", access->code, place, memory_peek(access));
}

static void write_with(void (*record)(size_t place, uint64_t latest, uint64_t value, int order),
		       const char *kind, const struct access *access, uint64_t value)
{
	const size_t place = check_atomic(access);
	const uint64_t before = memory_peek(access);

	poke(access, value);
	if (place == NOWHERE)
		return;
	record(place, before, memory_peek(access), access->order);
	note(kind, access->code, place, memory_peek(access));
}

void memory_store(const struct access *access, uint64_t value)
{
	write_with(relacy_store, "store to", access, value);
}

void memory_update(const struct access *access, uint64_t value)
{
	write_with(relacy_update, "update of", access, value);
}
