#include "host/ops/observer.hpp"

namespace toolkit {
namespace {

thread_local OperationObserver* active_observer = nullptr;

}  // namespace

OperationObserver::OperationObserver() : outer_(std::exchange(active_observer, this)) {}

OperationObserver::~OperationObserver() { active_observer = outer_; }

OperationObserver* OperationObserver::active() { return active_observer; }

}  // namespace toolkit
