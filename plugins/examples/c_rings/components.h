#ifndef C_RINGS_COMPONENTS_H
#define C_RINGS_COMPONENTS_H

#include "toolkit/abi.h"

extern const tk_component rings_dataset;
extern const tk_component weighted_bce_loss;

#endif
