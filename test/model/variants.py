"""variants.py LIB OUT SOURCE...: copies the library with faults that the model must find.

Each fault lies behind a switch, so one build holds them all. A fault whose text is no longer in
its function fails the test and not the build: restate it here for the code as it now is.
"""
import re
import sys
from pathlib import Path

# In a replacement, OLD is the text that it replaces, and BROKEN is the switch.
SKIP = "if (!BROKEN) OLD"
NEVER = "(!BROKEN && (OLD))"
ALWAYS = "(BROKEN || (OLD))"
RELAXED = "(BROKEN ? memory_order_relaxed : OLD)"
STALE = "(BROKEN ? atomic_load_explicit({}, memory_order_acquire) : OLD)"

# For each scenario: the fault's name, its file and function, the text, and the replacement.
VARIANTS = {
    "three_threads_never_share_either_of_two_objects": [
        ("a_slot_changes_hands_with_relaxed_order", "pool/slot.h", "slot_change",
         "return atomic_compare_exchange_strong(&slot->word, word, next);",
         "if (BROKEN) return atomic_compare_exchange_strong_explicit(&slot->word, word, next, "
         "memory_order_relaxed, memory_order_relaxed); OLD"),
        ("the_free_list_has_no_tag", "pool/list.h", "list_change",
         "(*head | LIST_LINK) + 1 + top", "(BROKEN ? top : OLD)"),
    ],
    "an_owner_and_two_revokers_never_share_a_biased_object": [
        ("a_revoker_calls_no_membarrier", "pool/bias.c", "revoke_batch",
         "weir__fence_heavy();",
         "{ if (BROKEN) atomic_thread_fence(memory_order_seq_cst); else OLD }"),
        ("a_revoker_reads_held_before_its_membarrier", "pool/bias.c", "revoke_batch",
         "if (count)", "for (size_t i = 0; BROKEN && i < count; i++) "
         "finish_revoking(batch[i].slot, batch[i].word); OLD"),
        ("a_second_revoker_counts_on_the_first_ones_membarrier", "pool/bias.c", "begin_revoking",
         "word_state(word) == SLOT_REVOKED",
         "(OLD || (BROKEN && word_state(word) == SLOT_REVOKING))"),
        ("a_revoker_reads_held_with_relaxed_order", "pool/bias.c", "finish_revoking",
         "memory_order_acquire", RELAXED),
        ("an_owner_lets_go_with_relaxed_order", "pool/bias.h", "bias_let_go",
         "memory_order_release", RELAXED),
        ("an_owner_has_no_fence_where_membarrier_is_missing", "pool/bias.h", "bias_confirm",
         "weir__fence_light();", SKIP),
    ],
    "with_an_object_for_each_thread_no_claim_fails": [
        ("a_search_ignores_what_was_listed_meanwhile", "pool/claim.c", "take_from_other_caches",
         "list_head(pool) == head", ALWAYS),
    ],
    "a_lease_can_end_on_another_thread_and_its_copy_is_refused": [
        ("another_thread_releases_as_the_owner_would", "pool/fast.c", "is_own",
         "entry->owner == weir__self.number", ALWAYS),
        ("a_release_keeps_the_generation", "pool/supply.c", "make_idle",
         "word_renewed(word, SLOT_IDLE)", "(BROKEN ? word_with_state(word, SLOT_IDLE) : OLD)"),
    ],
    "a_release_wakes_a_lone_waiter": [
        ("no_second_look_after_granting_a_bias", "pool/bias.c", "weir__bias_grant",
         "pool_attention(pool) || pool_mode", "(!BROKEN && pool_attention(pool)) || pool_mode"),
        ("no_second_look_after_a_push", "pool/supply.c", "offer",
         "place_slot(slot, at_once, behind) && unlikely(pool_attention(pool))",
         "BROKEN && !pool_attention(pool) ? place_slot(slot, at_once, behind) && false : OLD"),
        ("no_second_look_after_a_biased_release", "pool/fast.c", "let_go",
         "bias_stands(entry)", ALWAYS),
        ("attention_is_read_with_acquire_order", "pool/core.h", "pool_attention",
         "atomic_load(&pool->attention)", STALE.format("&pool->attention")),
        ("the_list_is_read_with_acquire_order", "pool/list.h", "list_head",
         "atomic_load(&pool->free_list)", STALE.format("&pool->free_list")),
        ("a_woken_parker_is_seen_with_acquire_order", "base/park.h", "weir__parker_is_woken",
         "atomic_load(&parker->state)", STALE.format("&parker->state")),
    ],
    "two_releases_wake_two_waiters": [
        ("a_waiter_passes_no_wake_up_on", "pool/wait.c", "leave",
         "weir__supply_serve(claim->pool);", SKIP),
    ],
    "a_timeout_that_races_with_a_grant_loses_no_object": [
        ("a_timeout_ignores_a_grant_that_beat_it", "pool/wait.c", "await_outcome",
         "weir__queue_end(claim->pool, &claim->place, -ETIMEDOUT);",
         "OLD if (BROKEN) return -ETIMEDOUT;"),
    ],
    "a_callback_and_a_future_are_each_granted_once": [
        ("an_async_claim_takes_no_step_after_joining", "pool/async.c", "enqueue",
         "weir__queue_wake(claim->pool, &claim->place);", SKIP),
        ("a_future_completes_with_relaxed_order", "base/future.c", "weir__future_complete",
         "memory_order_release", RELAXED),
    ],
    "a_cancellation_that_races_with_a_grant_loses_no_object": [
        ("a_cancelled_claim_keeps_its_grant", "pool/async.c", "clean_up",
         "weir__supply_offer(claim->grip.slot);", SKIP),
    ],
    "no_claim_after_expire_all_gets_an_older_object": [
        ("a_release_is_a_plain_store", "pool/supply.c", "make_idle",
         "!slot_change(slot, &word,",
         "!(BROKEN && (atomic_store(&slot->word, word_renewed(word, SLOT_IDLE) | WORD_LISTED), "
         "true)) && OLD"),
        ("expire_all_misses_an_object_in_the_making", "pool/maker.c", "find_flaw",
         "attempt->epoch != pool->life.upkeep.epoch", NEVER),
    ],
    "a_pool_in_use_shrinks_to_its_target_and_no_further": [
        ("shrinking_leaves_biases_alone", "pool/tend.c", "shrink",
         "weir__bias_revoke_all(pool);", SKIP),
    ],
    "no_bias_hides_a_claim_from_a_new_listener": [
        ("no_second_look_at_the_mode_after_granting_a_bias", "pool/bias.c", "weir__bias_grant",
         "pool_mode(pool) != mode", NEVER),
    ],
    "every_event_is_heard_or_counted_as_dropped": [
        ("a_writer_ignores_a_stalled_delivery", "pool/events.c", "publish",
         "is_first ||", "BROKEN ? is_first : is_first ||"),
        ("a_stalled_delivery_calls_no_membarrier", "pool/delivery.c", "await_writer",
         "weir__fence_heavy();", SKIP),
    ],
    "a_removal_comes_after_every_call_of_its_listener": [
        ("a_removal_calls_no_membarrier", "pool/listeners.c", "see_off",
         "weir__fence_heavy();", SKIP),
        ("the_end_of_a_call_wakes_no_removal", "pool/listeners.c", "call",
         "weir__bell_ring(&listener->call_ended);", "{ if (!BROKEN) OLD }"),
    ],
    "shutdown_ends_every_wait_and_deallocates_every_object": [
        ("a_claim_can_join_a_closed_queue", "pool/queue.c", "append",
         "pool_is_closing(pool)", NEVER),
        ("shutdown_leaves_biases_alone", "pool/tend.c", "doom",
         "weir__bias_revoke_all(pool);", SKIP),
    ],
    "a_revoked_object_outlives_its_holder_and_is_never_lent_again": [
        ("a_release_ignores_the_pin", "pool/hold.c", "weir__hold_end",
         "return !(state & HOLD_PINNED);", "if (BROKEN) return true; OLD"),
        ("a_renewal_does_not_void_a_patrols_verdict", "pool/hold.c", "weir__hold_mark",
         "next_serial(state) == next_serial(pinned)", ALWAYS),
    ],
    "a_lease_that_begins_during_a_patrol_is_still_watched": [
        ("a_patrol_calls_no_membarrier", "pool/watchdog.c", "weir__watchdog_patrol",
         "weir__fence_heavy();", SKIP),
    ],
    "a_forced_shutdown_interrupts_every_lease": [
        ("a_forced_shutdown_calls_no_membarrier", "pool/shutdown.c", "revoke_leases",
         "weir__fence_heavy();", SKIP),
        ("a_new_lease_does_not_look_for_a_forced_shutdown", "pool/hold.c", "weir__hold_begin",
         "weir__hold_force(slot);", SKIP),
    ],
}


def plant(source, function, old, new):
    """The source with `old` replaced, or None unless the function has it exactly once."""
    body = re.search(rf"^\w[^\n;]*\b{function}\([^;{{]*\)\n{{.*?^}}", source, re.M | re.S)
    pattern = r"\s+".join(map(re.escape, old.split()))
    found = list(re.finditer(pattern, body[0])) if body else []
    if len(found) != 1:
        return None
    start, end = (body.start() + edge for edge in found[0].span())
    return source[:start] + new.replace("OLD", found[0][0]) + source[end:]


def main(lib, out, *sources):
    originals = sorted(Path(lib).glob("*/*.[ch]"))
    files = {f"{path.parent.name}/{path.name}": path.read_text() for path in originals}
    calls = []
    for scenario, variants in VARIANTS.items():
        for name, file, function, old, new in variants:
            new = new.replace("BROKEN", f"model_is_broken({len(calls)})")
            planted = plant(files.get(file, ""), function, old, new)
            if planted:
                files[file] = planted
            calls.append(f'model_register_variant("{name}", "{scenario}", {int(bool(planted))});')
    for file, text in files.items():
        Path(out, "broken", file).parent.mkdir(parents=True, exist_ok=True)
        Path(out, "broken", file).write_text(text)
    # Meson wants its outputs in one folder, so each only includes the copy.
    for number, source in enumerate(map(Path, sources)):
        Path(out, f"broken-{number}.c").write_text(
            f'#include "model/model.h"\n#include "broken/{source.parent.name}/{source.name}"\n')
    Path(out, "variants.c").write_text(
        '#include "model/model.h"\n__attribute__((constructor)) static void list(void)\n{\n'
        + "\n".join(calls) + "\n}\n")
    Path(out, "variants.d").write_text(
        f"{out}/variants.c: " + " ".join(str(path).replace(" ", r"\ ") for path in originals))


main(*sys.argv[1:])
