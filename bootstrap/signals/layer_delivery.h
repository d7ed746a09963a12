/* Delivers a real signal to an ordinary context's handler, when a stub (layers.h) is called. Where
 * several contexts handle one signal, it goes to the one that it has interrupted. */
#ifndef BERTH_SIGNALS_LAYER_DELIVERY_H
#define BERTH_SIGNALS_LAYER_DELIVERY_H

void signal_delivery_prepare(void);

#endif
