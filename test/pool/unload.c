/* Loads and unloads plugin.c, and with it a libweir apart from the one in this program. */
#include <dlfcn.h>

#include "support/test.h"

static void load_use_and_unload(void *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	int (*use_a_pool)(void);

	ck_assert_msg(plugin, "cannot load the plugin");
	*(void **)&use_a_pool = dlsym(plugin, "use_a_pool");
	assert_ok(use_a_pool());
	assert_ok(dlclose(plugin));
	ck_assert_ptr_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

TEST(a_plugin_that_used_weir_can_be_unloaded_before_its_thread_exits)
{
	static char path[] = PLUGIN_PATH;

	for (int round = 0; round < 20; round++) {
		thread_join(thread_start(load_use_and_unload, path));
		wait_until(count_threads("weir-") == 0);
	}
}
