/* The relocations that berth applies itself must come out as glibc's do. */
#include "support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

enum {
    /* More than the cache keeps of one file, so that some give up their tables. */
    INSTANCES = 12
};

TEST(a_librarys_own_references_reach_it) {
    for (int cached = 0; cached < 2; cached++) {
        berth_context *context = context_with("relocations/libinner.so");
        assert_int_equal(call(context, "sum"), 1131414);
        unload_and_close(context);
    }
}

TEST(an_earlier_module_still_takes_a_name_with_either_hash_table) {
    const char *const users[] = {"relocations/outer.so", "relocations/outer-sysv.so"};
    for (size_t i = 0; i < 4; i++) {
        berth_context *context = context_with(users[i % 2]);
        assert_int_equal(call(context, "outer_sum"), 1938484);
        unload_and_close(context);
    }
}

struct instance {
    const void *inside;
    struct dl_phdr_info info;
    const Elf64_Phdr *relro;
    uintptr_t end;
};

static int find_instance(struct dl_phdr_info *info, size_t size, void *data) {
    struct instance *instance = data;
    (void)size;
    instance->info = *info;
    instance->relro = NULL;
    bool found = false;
    for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        instance->relro = each->p_type == PT_GNU_RELRO ? each : instance->relro;
        found |= each->p_type == PT_LOAD && each->p_flags == (PF_R | PF_X) &&
                 (uintptr_t)instance->inside - info->dlpi_addr - each->p_vaddr < each->p_memsz;
        if (each->p_type == PT_LOAD && each->p_flags & PF_W)
            instance->end = each->p_vaddr + each->p_memsz;
    }
    return found;
}

/* This also shows that the program headers which others see are the true ones. */
static struct instance instance_at(const void *function) {
    struct instance instance = {.inside = function};
    assert_true(dl_iterate_phdr(find_instance, &instance));
    assert_non_null(instance.relro);
    return instance;
}

static bool is_dynamic_entry(const struct instance *instance, uintptr_t at) {
    for (int i = 0; i < instance->info.dlpi_phnum; i++) {
        const Elf64_Phdr *each = &instance->info.dlpi_phdr[i];
        if (each->p_type == PT_DYNAMIC && at - each->p_vaddr < each->p_memsz)
            return true;
    }
    return false;
}

/* RELRO holds the GOT and the constant pointers, which no constructor can have changed. Gives the
 * number of words that point into the library. */
static int compare_relro(const struct instance *own, const struct instance *peer) {
    int compared = 0;
    uintptr_t end = peer->relro->p_vaddr + peer->relro->p_memsz;
    for (uintptr_t at = peer->relro->p_vaddr; at < end; at += sizeof at) {
        uintptr_t expected = *(uintptr_t *)(peer->info.dlpi_addr + at) - peer->info.dlpi_addr;
        uintptr_t actual = *(uintptr_t *)(own->info.dlpi_addr + at) - own->info.dlpi_addr;
        if (is_dynamic_entry(peer, at) || (expected > peer->end && actual > peer->end))
            continue;
        assert_int_equal(actual, expected);
        compared++;
    }
    return compared;
}

static bool is_writable(uintptr_t address) {
    int file = open("/dev/zero", O_RDONLY);
    assert_true(file >= 0);
    bool written = read(file, (void *)address, 1) == 1;
    close(file);
    return written;
}

static void assert_linked_as_by_dlopen(const char *name, const char *function) {
    berth_context *contexts[INSTANCES];
    void *handle = dlopen(name, RTLD_NOW | RTLD_DEEPBIND);
    assert_non_null(handle);
    struct instance peer = instance_at(dlsym(handle, function));
    for (int i = 0; i < INSTANCES; i++) {
        assert_ok(berth_context_open(runtime, NULL, &contexts[i]));
        assert_ok(berth_context_load(contexts[i], name));
        void *address = address_of(contexts[i], function);
        struct instance own = instance_at(address);
        Dl_info place;
        assert_true(compare_relro(&own, &peer) > 20);
        assert_false(is_writable(own.info.dlpi_addr + own.relro->p_vaddr));
        assert_true(dladdr(address, &place));
        assert_ptr_equal(place.dli_saddr, address);
    }
    for (int i = 0; i < INSTANCES; i++)
        unload_and_close(contexts[i]);
    dlclose(handle);
}

TEST(real_libraries_come_out_as_from_dlopen) {
    assert_linked_as_by_dlopen("libsqlite3.so.0", "sqlite3_open");
    assert_linked_as_by_dlopen("libz.so.1", "deflate");
    assert_linked_as_by_dlopen("libssl.so.3", "SSL_new");
    assert_linked_as_by_dlopen("libstdc++.so.6", "__cxa_throw");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_librarys_own_references_reach_it),
        RUNTIME_TEST(an_earlier_module_still_takes_a_name_with_either_hash_table),
        RUNTIME_TEST(real_libraries_come_out_as_from_dlopen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
