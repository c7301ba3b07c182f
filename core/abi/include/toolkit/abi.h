/* The whole plugin ABI. Start reading at abi/base.h and abi/plugin.h. */
#ifndef TOOLKIT_ABI_H
#define TOOLKIT_ABI_H

#include "toolkit/abi/advice.h"
#include "toolkit/abi/base.h"
#include "toolkit/abi/codec.h"
#include "toolkit/abi/context.h"
#include "toolkit/abi/dataset.h"
#include "toolkit/abi/filter.h"
#include "toolkit/abi/graph.h"
#include "toolkit/abi/host.h"
#include "toolkit/abi/importer.h"
#include "toolkit/abi/libtorch.h"
#include "toolkit/abi/loss.h"
#include "toolkit/abi/metric.h"
#include "toolkit/abi/model.h"
#include "toolkit/abi/node.h"
#include "toolkit/abi/operation.h"
#include "toolkit/abi/own_operation.h"
#include "toolkit/abi/plugin.h"
#include "toolkit/abi/reader.h"
#include "toolkit/abi/record.h"
#include "toolkit/abi/regions.h"
#include "toolkit/abi/review.h"
#include "toolkit/abi/stages.h"
#include "toolkit/abi/state.h"
#include "toolkit/abi/tensor.h"
#include "toolkit/abi/transform.h"
#include "toolkit/abi/weights.h"
#include "toolkit/abi/writer.h"

#endif
