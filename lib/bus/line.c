/* Who in a line has room, and whose turn it is. line.h has the rules. */
#include "bus/line.h"

static bool is_below(struct weir_load load, struct weir_load capacity)
{
	return load.messages < capacity.messages && load.bytes < capacity.bytes;
}

static bool walk_to(struct weir_line *line, const struct weir_place *own, struct weir_load load,
		    struct weir_load capacity)
{
	const bool is_empty = !load.messages;
	struct weir_place *place;

	TAILQ_FOREACH(place, &line->places, link) {
		if (is_empty && place->is_away && place != own)
			continue;
		if (!place->has_bytes && load.bytes < capacity.bytes) {
			place->has_bytes = true;
			line->lacking_bytes--;
		}
		if (load.messages >= capacity.messages || !place->has_bytes)
			return false;
		if (place == own)
			return true;
		load.messages++;
		load.bytes += place->weight;
	}
	return is_below(load, capacity);
}

bool weir__line_has_room(struct weir_line *line, const struct weir_place *place,
			 struct weir_load load, struct weir_load capacity)
{
	/* So that passing a line costs the same however long it is. */
	if (!place && !line->lacking_bytes && (load.messages || line->present == line->length))
		return is_below(
			(struct weir_load){load.messages + line->length, load.bytes + line->weight},
			capacity);
	return walk_to(line, place, load, capacity);
}

void weir__line_join(struct weir_line *line, struct weir_place *place)
{
	if (!place->is_in_line) {
		TAILQ_INSERT_TAIL(&line->places, place, link);
		place->is_in_line = true;
		line->length++;
		line->lacking_bytes++;
		line->weight += place->weight;
	}
	place->is_away = false;
	line->present++;
	line->passes_left = 0;
	line->is_hurried = false;
}

void weir__line_go_away(struct weir_line *line, struct weir_place *place)
{
	place->is_away = true;
	line->present--;
}

void weir__line_leave(struct weir_line *line, struct weir_place *place)
{
	TAILQ_REMOVE(&line->places, place, link);
	place->is_in_line = false;
	line->length--;
	line->present -= !place->is_away;
	line->lacking_bytes -= !place->has_bytes;
	line->weight -= place->weight;
}

void weir__line_note_store(struct weir_line *line, struct weir_place *place)
{
	if (place) {
		weir__line_leave(line, place);
		line->passes_left = WEIR_PASSES_IN_A_TURN;
	} else if (line->passes_left) {
		line->passes_left--;
	}
}

const struct weir_place *weir__line_front(const struct weir_line *line)
{
	const struct weir_place *place = line->present ? TAILQ_FIRST(&line->places) : NULL;

	while (place && place->is_away)
		place = TAILQ_NEXT(place, link);
	return place;
}

void weir__line_ring_all(const struct weir_line *line)
{
	const struct weir_place *place;

	TAILQ_FOREACH(place, &line->places, link)
		weir__bell_ring(place->bell);
}
