/* Pins the layout of every struct of the ABI, on 64-bit platforms. A line here never changes: a
 * struct that grows gets new lines. This file also proves that the headers are pedantic C11. */
#include "toolkit/abi.h"
#include "toolkit/abi/advice.h"
#include "toolkit/abi/graph.h"
#include "toolkit/abi/review.h"
#include "toolkit/abi/weights.h"

#define PIN(type, member, offset) \
  _Static_assert(offsetof(type, member) == (offset), #type "." #member)

PIN(tk_codec, struct_size, 0);
PIN(tk_codec, encode, 8);
PIN(tk_codec, decode, 16);
PIN(tk_codec, refine, 24);

PIN(tk_context, struct_size, 0);
PIN(tk_context, host, 8);
PIN(tk_context, epoch, 16);
PIN(tk_context, step, 24);
PIN(tk_context, mode, 32);

PIN(tk_context_api, struct_size, 0);
PIN(tk_context_api, fail, 8);
PIN(tk_context_api, error, 16);
PIN(tk_context_api, log, 24);
PIN(tk_context_api, report_problem, 32);
PIN(tk_context_api, cancelled, 40);
PIN(tk_context_api, random_bits, 48);

PIN(tk_dataset, struct_size, 0);
PIN(tk_dataset, recognize, 8);
PIN(tk_dataset, get, 16);
PIN(tk_dataset, name, 24);

PIN(tk_advice, struct_size, 0);
PIN(tk_advice, advise, 8);

PIN(tk_review, struct_size, 0);
PIN(tk_review, score_sample, 8);
PIN(tk_review, review, 16);

PIN(tk_graph, struct_size, 0);
PIN(tk_graph, apply, 8);
PIN(tk_graph, restore, 16);

PIN(tk_host, struct_size, 0);
PIN(tk_host, abi_major, 8);
PIN(tk_host, abi_minor, 12);
PIN(tk_host, context, 16);
PIN(tk_host, tensor, 24);
PIN(tk_host, operation, 32);
PIN(tk_host, record, 40);
PIN(tk_host, node, 48);
PIN(tk_host, state, 56);
PIN(tk_host, read, 64);
PIN(tk_host, extension, 72);

PIN(tk_loss, struct_size, 0);
PIN(tk_loss, sum, 8);
PIN(tk_loss, count, 16);
PIN(tk_loss, measure, 24);

PIN(tk_importer, struct_size, 0);
PIN(tk_importer, convert, 8);

PIN(tk_own_operation, struct_size, 0);
PIN(tk_own_operation, name, 8);
PIN(tk_own_operation, forward, 16);
PIN(tk_own_operation, backward, 24);

PIN(tk_own_operation_api, struct_size, 0);
PIN(tk_own_operation_api, apply, 8);

PIN(tk_metric, struct_size, 0);
PIN(tk_metric, tally, 8);
PIN(tk_metric, summarize, 16);
PIN(tk_metric, score_files, 24);

PIN(tk_model, struct_size, 0);
PIN(tk_model, forward, 8);

PIN(tk_node_api, struct_size, 0);
PIN(tk_node_api, kind, 8);
PIN(tk_node_api, size, 16);
PIN(tk_node_api, at, 24);
PIN(tk_node_api, key_at, 32);
PIN(tk_node_api, find, 40);
PIN(tk_node_api, as_bool, 48);
PIN(tk_node_api, as_int, 56);
PIN(tk_node_api, as_float, 64);
PIN(tk_node_api, as_string, 72);
PIN(tk_node_api, child, 80);
PIN(tk_node_api, append, 88);
PIN(tk_node_api, reset, 96);
PIN(tk_node_api, set_bool, 104);
PIN(tk_node_api, set_int, 112);
PIN(tk_node_api, set_float, 120);
PIN(tk_node_api, set_string, 128);

PIN(tk_argument, kind, 0);
PIN(tk_argument, count, 4);
PIN(tk_argument, value, 8);

PIN(tk_operation_api, struct_size, 0);
PIN(tk_operation_api, resolve, 8);
PIN(tk_operation_api, call, 16);

PIN(tk_setup, struct_size, 0);
PIN(tk_setup, options, 8);
PIN(tk_setup, description, 16);
PIN(tk_setup, path, 24);

PIN(tk_component, struct_size, 0);
PIN(tk_component, kind, 8);
PIN(tk_component, name, 16);
PIN(tk_component, functions, 24);
PIN(tk_component, create, 32);
PIN(tk_component, destroy, 40);
PIN(tk_component, extension, 48);

PIN(tk_plugin, struct_size, 0);
PIN(tk_plugin, abi_major, 8);
PIN(tk_plugin, abi_minor, 12);
PIN(tk_plugin, components, 16);

PIN(tk_source, struct_size, 0);
PIN(tk_source, path, 8);
PIN(tk_source, bytes, 16);
PIN(tk_source, byte_count, 24);

PIN(tk_reader, struct_size, 0);
PIN(tk_reader, read, 8);

PIN(tk_field, struct_size, 0);
PIN(tk_field, name, 8);
PIN(tk_field, tensor, 16);
PIN(tk_field, role, 24);
PIN(tk_field, batching, 28);

PIN(tk_record_api, struct_size, 0);
PIN(tk_record_api, create, 8);
PIN(tk_record_api, destroy, 16);
PIN(tk_record_api, size, 24);
PIN(tk_record_api, at, 32);
PIN(tk_record_api, find, 40);
PIN(tk_record_api, set, 48);
PIN(tk_record_api, erase, 56);
PIN(tk_record_api, text, 64);
PIN(tk_record_api, set_text, 72);
PIN(tk_record_api, emit, 80);

PIN(tk_stages, struct_size, 0);
PIN(tk_stages, describe, 8);
PIN(tk_stages, run, 16);

PIN(tk_declaration, struct_size, 0);
PIN(tk_declaration, name, 8);
PIN(tk_declaration, backbone_name, 16);
PIN(tk_declaration, shape, 24);
PIN(tk_declaration, rank, 32);
PIN(tk_declaration, dtype, 40);
PIN(tk_declaration, flags, 44);
PIN(tk_declaration, a, 48);
PIN(tk_declaration, b, 56);
PIN(tk_declaration, pattern, 64);
PIN(tk_declaration, pattern_size, 72);
PIN(tk_declaration, initializer, 80);

PIN(tk_state_api, struct_size, 0);
PIN(tk_state_api, declare, 8);
PIN(tk_state_api, read, 16);
PIN(tk_state_api, is_training, 24);

PIN(tk_tensor_api, struct_size, 0);
PIN(tk_tensor_api, create, 8);
PIN(tk_tensor_api, map, 16);
PIN(tk_tensor_api, retain, 24);
PIN(tk_tensor_api, release, 32);
PIN(tk_tensor_api, dtype, 40);
PIN(tk_tensor_api, rank, 48);
PIN(tk_tensor_api, shape, 56);

PIN(tk_transform, struct_size, 0);
PIN(tk_transform, apply, 8);

PIN(tk_weights, struct_size, 0);
PIN(tk_weights, read, 8);

PIN(tk_writer, struct_size, 0);
PIN(tk_writer, write, 8);
PIN(tk_writer, finish, 16);

_Static_assert(sizeof(tk_argument) == 16, "tk_argument is passed in arrays");
