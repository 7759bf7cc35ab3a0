/* The ledger, the gate, arenas and the cache. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/memory/arena.h"
#include "core/memory/cache.h"
#include "core/memory/poison.h"
#include "tests/support/check.h"

#define MIB ((size_t)1 << 20)

static bool is_resident(const void *address) {
    unsigned char flags = 0;
    char *page = (char *)address - (uintptr_t)address % (uintptr_t)getpagesize();
    return mincore(page, 1, &flags) == 0 && (flags & 1);
}

static void a_refused_charge_leaves_every_account_as_it_was(void **state) {
    (void)state;
    ebb_error error;
    ebb_ledger ledger = {.first_failure = 0};
    ebb_account device = {.limit = 1000};
    ebb_account model = {.limit = 0};
    const ebb_tag tag = {&ledger, &device, NULL, &model, EBB_PURPOSE_WEIGHTS};
    assert_ok(ebb_ledger_charge(&tag, 600, &error));
    assert_refused(ebb_ledger_charge(&tag, 401, &error), EBB_ERROR_MEMORY, "limit of 1000 bytes");
    assert_int_equal(error.needed_bytes, 1001);
    assert_int_equal(model.current, 600);
    assert_int_equal(model.peak, 600);
    assert_ok(ebb_ledger_charge(&tag, 400, &error));
    ebb_ledger_refund(&tag, 600);
    assert_int_equal(ledger.total.current, 400);
    assert_int_equal(ledger.total.peak, 1000);
    assert_int_equal(device.by_purpose[EBB_PURPOSE_WEIGHTS], 400);
}

static void blocks_are_aligned_zeroed_and_counted(void **state) {
    (void)state;
    ebb_error error;
    ebb_ledger ledger = {.first_failure = 0};
    const ebb_tag tag = {.ledger = &ledger};
    for (size_t bytes = 1; bytes < 16 * MIB; bytes *= 7) {
        unsigned char *block = ebb_allocate_zeroed(tag, 1, bytes, &error);
        require(block, "%s", error.message);
        assert_int_equal((uintptr_t)block % EBB_HOST_ALIGNMENT, 0);
        assert_int_equal(block[0] | block[bytes - 1], 0);
        assert_in_range(ledger.total.current, bytes, bytes + 128 + (size_t)getpagesize());
        memset(block, 1, bytes);
        ebb_free(block);
        assert_int_equal(ledger.total.current, 0);
        if (bytes > MIB && !EBB_ADDRESS_SANITIZER) {
            assert_false(is_resident(block + bytes / 2));
        }
    }
    assert_null(ebb_allocate_zeroed(tag, SIZE_MAX / 2, 4, &error));
    assert_int_equal(error.status, EBB_ERROR_MEMORY);
}

static void a_large_buffer_grows_under_a_limit_that_a_copy_would_pass(void **state) {
    (void)state;
    ebb_error error;
    ebb_ledger ledger = {.first_failure = 0};
    ebb_account device = {.limit = 9 * MIB};
    const ebb_tag tag = {.ledger = &ledger, .device = &device};
    ebb_buffer *buffer = ebb_buffer_create(tag, NULL, 6 * MIB, &error);
    require(buffer, "%s", error.message);
    assert_true(ebb_buffer_can_hold(buffer, 6 * MIB));
    assert_int_equal(ebb_buffer_can_hold(buffer, 8 * MIB), !EBB_ADDRESS_SANITIZER);
    if (!EBB_ADDRESS_SANITIZER) {
        memset(buffer->data, 7, buffer->bytes);
        assert_refused(ebb_buffer_grow(&buffer, 10 * MIB, &error), EBB_ERROR_MEMORY, "limit");
        assert_int_equal(ledger.total.current, ebb_buffer_charge(NULL, buffer->bytes));
        assert_ok(ebb_buffer_grow(&buffer, 8 * MIB, &error));
        assert_int_equal(ledger.total.peak, ebb_buffer_charge(NULL, 8 * MIB));
        char *bytes = buffer->data;
        bytes[8 * MIB - 1] = 7;
        assert_true(bytes[0] == 7 && bytes[6 * MIB - 1] == 7);
    }
    ebb_buffer_release(buffer);
    assert_int_equal(ledger.total.current, 0);
}

static void an_arena_grows_in_place_and_gives_its_pages_back(void **state) {
    (void)state;
    ebb_error error;
    ebb_ledger ledger = {.first_failure = 0};
    ebb_device host = {.definition = ebb_host_device(), .account.limit = 256 * MIB};
    ebb_arena arena = {.device = &host,
                       .tag = {&ledger, &host.account, .purpose = EBB_PURPOSE_ACTIVATIONS}};
    assert_ok(ebb_arena_commit(&arena, MIB, &error));
    char *base = memset(arena.base, 1, MIB);
    assert_ok(ebb_arena_commit(&arena, 4 * MIB, &error));
    assert_ptr_equal(arena.base, base);
    assert_true(is_resident(base));
    assert_int_equal(ledger.total.current, 4 * MIB);

    assert_ok(ebb_arena_commit(&arena, 200 * MIB, &error)); /* past what was reserved */
    assert_int_equal(ledger.total.peak, 200 * MIB);
    char *last = arena.base + 200 * MIB - 1;
    *last = 1;
    assert_refused(ebb_arena_commit(&arena, 300 * MIB, &error), EBB_ERROR_MEMORY, "300.0 MiB");
    ebb_arena_release(&arena);
    assert_false(is_resident(last));
    assert_int_equal(ledger.total.current, 0);
}

typedef struct item {
    ebb_cache_entry entry;
    char key;
    bool destroyed;
} item;

static void mark_destroyed(ebb_cache_entry *entry) {
    ((item *)entry)->destroyed = true;
}

static void add_item(ebb_cache *cache, item *self, char key, const void *owner) {
    *self = (item){{.key = &self->key, 1, 10, 10, owner, mark_destroyed}, key, false};
    ebb_cache_add(cache, &self->entry);
}

static void the_cache_drops_the_least_recently_used_and_never_what_is_in_use(void **state) {
    (void)state;
    ebb_cache cache;
    item items[4];
    ebb_cache_init(&cache, 30);
    add_item(&cache, &items[0], 'a', NULL); /* stays in use */
    add_item(&cache, &items[1], 'b', &cache);
    ebb_cache_release(&cache, &items[1].entry);
    add_item(&cache, &items[2], 'c', NULL);
    ebb_cache_release(&cache, &items[2].entry);
    assert_ptr_equal(ebb_cache_find(&cache, "b", 1), &items[1]);
    ebb_cache_release(&cache, &items[1].entry);
    add_item(&cache, &items[3], 'd', NULL);
    ebb_cache_release(&cache, &items[3].entry);
    assert_true(!items[0].destroyed && !items[1].destroyed && items[2].destroyed);
    assert_null(ebb_cache_find(&cache, "c", 1));

    ebb_cache_drop(&cache, &cache);
    assert_true(items[1].destroyed && !items[3].destroyed);
    ebb_cache_release(&cache, &items[0].entry);
    ebb_cache_destroy(&cache);
    assert_true(items[0].destroyed && items[3].destroyed);
}

static void the_cache_finds_what_is_left_of_many_entries(void **state) {
    (void)state;
    enum { COUNT = 6000 };
    struct {
        item item;
        int key;
    } *all = test_calloc(COUNT, sizeof *all);
    ebb_cache cache;
    ebb_cache_init(&cache, UINT64_MAX);
    for (int i = 0; i < COUNT; i++) {
        all[i].key = i / 2; /* two threads may add the same */
        all[i].item.entry = (ebb_cache_entry){&all[i].key, sizeof(int), .destroy = mark_destroyed,
                                              .owner = i % 6 < 3 ? &cache : NULL};
        ebb_cache_add(&cache, &all[i].item.entry);
        ebb_cache_release(&cache, &all[i].item.entry);
    }
    ebb_cache_drop(&cache, &cache);
    for (int key = 0; key < COUNT / 2; key++) {
        ebb_cache_entry *found = ebb_cache_find(&cache, &key, sizeof key);
        assert_int_equal(found != NULL, key % 3 != 0);
        if (found) {
            assert_true(*(const int *)found->key == key && !((item *)found)->destroyed);
            ebb_cache_release(&cache, found);
        }
    }
    ebb_cache_destroy(&cache);
    test_free(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_charge_leaves_every_account_as_it_was),
        cmocka_unit_test(blocks_are_aligned_zeroed_and_counted),
        cmocka_unit_test(a_large_buffer_grows_under_a_limit_that_a_copy_would_pass),
        cmocka_unit_test(an_arena_grows_in_place_and_gives_its_pages_back),
        cmocka_unit_test(the_cache_drops_the_least_recently_used_and_never_what_is_in_use),
        cmocka_unit_test(the_cache_finds_what_is_left_of_many_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
