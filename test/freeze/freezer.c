/*
 * The processor's trap flag raises a signal after each instruction. A timer's
 * signal would nearly always arrive in a system call, and miss the short windows.
 */
#include "freeze/freezer.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>

#define TRAP_FLAG 0x100

struct library weir;
struct gate freezer;

static uintptr_t code_start, code_end;
static atomic_size_t counted, wanted;

static void on_trap(int signal_number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uintptr_t next_instruction = (uintptr_t)registers[REG_RIP];

	(void)signal_number;
	(void)info;
	if (next_instruction >= code_start && next_instruction < code_end && ++counted == wanted)
		gate_pass(&freezer);
	if (counted < wanted)
		registers[REG_EFL] |= TRAP_FLAG;
	else
		registers[REG_EFL] &= ~TRAP_FLAG;
}

void freezer_load_library(void)
{
	void *module = dlopen(FREEZE_MODULE, RTLD_NOW);
	const struct link_map *map;

	ck_assert_msg(module, "cannot load %s", FREEZE_MODULE);
#define FIND(name) ck_assert((*(void **)&weir.name = dlsym(module, "weir_" #name)));
	LIBRARY_CALLS(FIND)
#undef FIND
	assert_ok(dlinfo(module, RTLD_DI_LINKMAP, &map));
	/* The code lies before the dynamic section. */
	code_start = map->l_addr;
	code_end = (uintptr_t)map->l_ld;
	assert_ok(sigaction(SIGTRAP,
			    &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO},
			    NULL));
}

size_t freezer_run(void (*move)(void), size_t nth)
{
	counted = 0;
	wanted = nth;
	raise(SIGTRAP);
	move();
	wanted = 0;
	return counted;
}
