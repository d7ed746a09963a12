/* Tells from hash tables alone whether a module's reference binds to its own definition. With
 * RTLD_DEEPBIND only a module earlier in the scope can take a name from a later one. In any doubt
 * the answer is no, and glibc looks the name up. */
#include "self_references.h"

#include "base/list.h"
#include "elf/file.h"
#include "elf/gnu_hash.h"
#include "elf/symbols.h"
#include "image.h"
#include "module.h"

/* Lists the hash tables of the modules ahead of this one. False if there is one without, or a
 * `share` library, whose own dependencies berth does not know. */
static bool list_earlier_tables(struct list *tables, const struct module *module,
                                const struct list *scope) {
    for (size_t i = 0; i < scope->count; i++) {
        const struct module *other = scope->items[i];
        if (other == module)
            return true;
        if (other->sharing == BERTH_MODULE_SHARED && other->shared->global)
            continue;
        const void *table = other->sharing == BERTH_MODULE_PRIVATE
                                ? module_elf(other)->tables[ELF_GNU_HASH].data
                                : NULL;
        if (!table || !list_push(tables, (void *)table))
            return false;
    }
    return false;
}

struct lookup_order lookup_order_of(const struct image *image, const struct link_job *job) {
    struct lookup_order order = {.elf = module_elf(image->module)};
    order.is_known = !image->redirects && !job->host_first &&
                     list_earlier_tables(&order.tables, image->module, &job->scope);
    return order;
}

static bool is_plain_definition(const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_OBJECT) && symbol->st_value &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

bool binds_to_itself(const struct lookup_order *order, size_t index) {
    uint32_t hash = 0;
    if (!order->is_known || !gnu_hash_of_symbol(&order->elf->tables[ELF_GNU_HASH], index, &hash) ||
        !is_plain_definition(elf_symbol(order->elf, index)))
        return false;
    for (size_t i = 0; i < order->tables.count; i++)
        if (gnu_hash_may_have(order->tables.items[i], hash))
            return false;
    return true;
}
