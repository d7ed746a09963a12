/* What a stub does. Where several contexts handle one signal, it goes to the one that it has
 * interrupted. */
#ifndef BERTH_SIGNALS_LAYER_DELIVERY_H
#define BERTH_SIGNALS_LAYER_DELIVERY_H

void signal_delivery_prepare(void);

#endif
