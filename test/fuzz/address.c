/* Any text is refused with a reason, or parses to addresses whose clean form parses the same. */
#include "net/address.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void check_round_trip(const struct weir_address *address)
{
	struct weir_address_list *again;

	if (weir__address_parse_list(&again, weir__address_text(address).text, WEIR_TO_CONNECT) ||
	    again->count != 1 || again->items->scheme != address->scheme ||
	    again->items->port != address->port || strcmp(again->items->host, address->host) != 0)
		abort();
	free(again);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	char *text = strndup(data, size);
	struct weir_address_list *list;
	struct weir_address ip;
	const int error = weir__address_parse_list(&list, text, WEIR_TO_CONNECT);

	if (error && (error != -EINVAL || list || !strstr(weir_error_message(), "address")))
		abort();
	for (size_t i = 0; !error && i < list->count; i++)
		check_round_trip(&list->items[i]);
	if (weir__address_parse_ip(&ip, text) == 0 && !weir__host_is_ip(ip.host))
		abort();
	free(list);
	free(text);
	return 0;
}
