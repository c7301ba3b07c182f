// The whole SDK: header-only C++20 over the C ABI. See docs/plugins.md.
#pragma once

#include "toolkit/sdk/context.hpp"
#include "toolkit/sdk/error.hpp"
#include "toolkit/sdk/nn.hpp"
#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/operation.hpp"
#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/own_operation.hpp"
#include "toolkit/sdk/plugin.hpp"
#include "toolkit/sdk/random.hpp"
#include "toolkit/sdk/record.hpp"
#include "toolkit/sdk/samples.hpp"
#include "toolkit/sdk/scope.hpp"
#include "toolkit/sdk/stage.hpp"
#include "toolkit/sdk/tensor.hpp"
#include "toolkit/sdk/transformer.hpp"
