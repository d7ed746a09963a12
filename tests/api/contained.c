/* Helpers that open and call contained contexts, check that the host still works after a stop, and
 * make the kernel refuse a system call. */
#include "contained.h"

#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

berth_context *contained_with(const char *path, size_t memory_limit) {
    berth_context *context = NULL;
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED, NULL, memory_limit};
    assert_ok(berth_context_open_with(runtime, &options, &context));
    assert_ok(berth_context_load(context, path));
    return context;
}

static int pass_argument(void *function, void *argument) {
    int (*typed)(void *) = NULL;
    memcpy(&typed, &function, sizeof typed);
    return typed(argument);
}

berth_status try_call(berth_context *context, const char *function, void *argument, int *result) {
    berth_handle handle = 0;
    berth_status status = berth_context_symbol(context, NULL, function, &handle);
    status = status ? status : berth_handle_call(handle, pass_argument, argument, result);
    berth_handle_close(handle);
    return status;
}

int call_with(berth_context *context, const char *function, void *argument) {
    int result = 0;
    assert_ok(try_call(context, function, argument, &result));
    return result;
}

berth_usage usage_of(berth_context *context) {
    berth_usage usage = {.size = sizeof usage};
    assert_ok(berth_context_usage(context, &usage));
    return usage;
}

long own_status(const char *key) {
    char line[256] = "";
    FILE *file = fopen("/proc/self/status", "r");
    while (strncmp(line, key, strlen(key)) != 0)
        assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line + strlen(key), NULL, 10);
}

int count_threads(void) {
    return (int)own_status("Threads:");
}

void assert_threads(int count) {
    for (int i = 0; i < 5000 && count_threads() > count; i++)
        usleep(1000);
    assert_in_range(count_threads(), 1, count);
}

long memory_in_use(void) {
    malloc_trim(0);
    return own_status("RssAnon:") + own_status("RssShmem:") + own_status("VmPTE:");
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count) {
    *(int *)count += info && size;
    return 0;
}

static void *take_libcs_locks(void *modules) {
    free(strdup("a block"));
    printf("%s%s", "", "");
    fflush(NULL);
    dl_iterate_phdr(count_module, modules);
    return NULL;
}

static void take_locks_in_child(void) {
    take_libcs_locks(&(int){0});
}

void assert_host_works(void) {
    pthread_t thread;
    int modules = 0;
    alarm(60);
    assert_int_equal(pthread_create(&thread, NULL, take_libcs_locks, &modules), 0);
    pthread_join(thread, NULL);
    assert_true(modules > 0);
    berth_context *context = context_with("contexts/counter.so");
    assert_int_equal(call(context, "next"), 1);
    unload_and_close(context);
    assert_int_equal(in_child(take_locks_in_child), 0);
    alarm(0);
}

void refuse_system_call(unsigned number, unsigned error) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}
