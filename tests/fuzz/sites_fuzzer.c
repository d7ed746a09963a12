/* Any bytes as one function: the decoder stays within them, and each site that is found is diverted
 * within its room. Nothing is run. */
#include "arch/system_calls.h"
#include "fuzz.h"
#include "instructions.h"

static struct function_range whole_input(const void *size, uint64_t address) {
    (void)address;
    return (struct function_range){0, *(const size_t *)size, *(const size_t *)size};
}

static void divert_all(const uint8_t *data, size_t size, const struct sites *sites) {
    unsigned char *copy = malloc(size + sites->count * TRAMPOLINE_SIZE);
    struct code_mark marks[TRAMPOLINE_MARKS];
    struct code_writer writer = {memcpy(copy, data, size), size, marks};
    for (const struct site *site = sites->items; site < sites->items + sites->count; site++) {
        uint64_t before = writer.at;
        require(site->start < site->end && site->end <= size &&
                (site == sites->items || site[-1].end <= site->start));
        require(instruction_decode(data + site->call, size - site->call).flow == FLOW_SYSTEM_CALL);
        writer.mark_count = 0;
        site_divert(&writer, site, 0);
        require(writer.at - before <= TRAMPOLINE_SIZE);
        count_accepted();
    }
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t at = 0; at < size; at++)
        require(instruction_decode(data + at, size - at).size <= size - at);
    struct code code = {data, 0, size, true};
    struct sites *sites = sites_find(&(struct code_map){&code, 1, whole_input, &size});
    require(sites);
    if (sites->count && !sites->misfit)
        divert_all(data, size, sites);
    free(sites);
    return 0;
}
