/* The layers are a fixed array, with one stub for each element. The live layers of a signal form a
 * list from the top down, which is changed under signal_lock. */
#include "layers.h"

#include "arch/signal_stubs.h"
#include "base/macros.h"

#include <signal.h>
#include <stdatomic.h>

static LARGE struct signal_layer layers[SIGNAL_STUBS];
static struct signal_layer *top_layers[NSIG];
static atomic_uint layer_counts[NSIG];

struct signal_layer *layer_at(size_t index) {
    return &layers[index];
}

struct signal_layer *layer_on_top(int number) {
    return top_layers[number];
}

unsigned layer_count(int number) {
    return layer_counts[number];
}

unsigned layer_index(const struct signal_layer *layer) {
    return (unsigned)(layer - layers);
}

sighandler_t layer_stub(const struct signal_layer *layer) {
    return (sighandler_t)((uintptr_t)signal_stubs + (size_t)layer_index(layer) * SIGNAL_STUB_SIZE);
}

bool handler_is_function(sighandler_t handler) {
    return handler != SIG_DFL && handler != SIG_IGN;
}

bool handler_is_stub(sighandler_t handler) {
    return (uintptr_t)handler - (uintptr_t)signal_stubs < (size_t)SIGNAL_STUBS * SIGNAL_STUB_SIZE;
}

bool layer_handles(const struct signal_layer *layer) {
    return handler_is_function(layer->asked.sa_handler) &&
           !handler_is_stub(layer->asked.sa_handler);
}

bool layer_is_in_force(const struct signal_layer *layer, sighandler_t current) {
    return current == layer_stub(layer) ||
           (top_layers[layer->number] == layer &&
            (current == layer->installed ||
             (((unsigned)layer->asked.sa_flags & SA_RESETHAND) && current == SIG_DFL)));
}

/* A layer that lay on this one now lies on the action that was beneath it. */
void layer_splice_out(struct signal_layer *layer) {
    for (struct signal_layer **link = &top_layers[layer->number]; *link;) {
        struct signal_layer *other = *link;
        if (other == layer) {
            *link = layer->below;
            layer_counts[layer->number]--;
            continue;
        }
        if (other->beneath.sa_handler == layer_stub(layer) ||
            (other->below == layer && other->beneath.sa_handler == layer->installed))
            other->beneath = layer->beneath;
        link = &other->below;
    }
}

void layer_put_on_top(struct signal_layer *layer, const struct sigaction *current) {
    layer_splice_out(layer);
    layer->beneath = *current;
    layer->below = top_layers[layer->number];
    top_layers[layer->number] = layer;
    layer_counts[layer->number]++;
}
