/* Pins the layout of every struct of the ABI and of libtoolkit, on 64-bit platforms, and the value
 * of every constant. It is compiled with today's headers and with the frozen ones, as pedantic C11.
 * A line here never changes. What a later minor version adds gets new lines, with a new SIZE, under
 * `#if TK_ABI_MINOR >= N`. */
#include "toolkit/abi.h"
#include "toolkit/embed.h"

#define PIN(type, member, offset) \
  _Static_assert(offsetof(type, member) == (offset), #type "." #member)
#define VALUE(name, value) _Static_assert((name) == (value), #name)

/* A struct's size as of the version PINNED_MINOR. It may grow only with a later one. */
#define SIZE(type, bytes) \
  _Static_assert(         \
      sizeof(type) == (bytes) || (TK_ABI_MINOR > PINNED_MINOR && sizeof(type) > (bytes)), #type)

#define PINNED_MINOR 0
VALUE(TK_ABI_MAJOR, 1);

PIN(tk_advice, struct_size, 0);
PIN(tk_advice, advise, 8);
SIZE(tk_advice, 16);

PIN(tk_argument, kind, 0);
PIN(tk_argument, count, 4);
PIN(tk_argument, value, 8);
SIZE(tk_argument, 16);

PIN(tk_array, struct_size, 0);
PIN(tk_array, name, 8);
PIN(tk_array, data, 16);
PIN(tk_array, shape, 24);
PIN(tk_array, rank, 32);
PIN(tk_array, dtype, 40);
PIN(tk_array, reserved, 44);
SIZE(tk_array, 48);

PIN(tk_codec, struct_size, 0);
PIN(tk_codec, encode, 8);
PIN(tk_codec, decode, 16);
PIN(tk_codec, refine, 24);
SIZE(tk_codec, 32);

PIN(tk_component, struct_size, 0);
PIN(tk_component, kind, 8);
PIN(tk_component, name, 16);
PIN(tk_component, functions, 24);
PIN(tk_component, create, 32);
PIN(tk_component, destroy, 40);
PIN(tk_component, extension, 48);
SIZE(tk_component, 56);

PIN(tk_context, struct_size, 0);
PIN(tk_context, host, 8);
PIN(tk_context, epoch, 16);
PIN(tk_context, step, 24);
PIN(tk_context, mode, 32);
PIN(tk_context, reserved, 36);
SIZE(tk_context, 40);

PIN(tk_context_api, struct_size, 0);
PIN(tk_context_api, fail, 8);
PIN(tk_context_api, error, 16);
PIN(tk_context_api, log, 24);
PIN(tk_context_api, report_problem, 32);
PIN(tk_context_api, cancelled, 40);
PIN(tk_context_api, random_bits, 48);
SIZE(tk_context_api, 56);

PIN(tk_dataset, struct_size, 0);
PIN(tk_dataset, recognize, 8);
PIN(tk_dataset, get, 16);
PIN(tk_dataset, name, 24);
SIZE(tk_dataset, 32);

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
PIN(tk_declaration, reserved, 84);
SIZE(tk_declaration, 88);

PIN(tk_field, struct_size, 0);
PIN(tk_field, name, 8);
PIN(tk_field, tensor, 16);
PIN(tk_field, role, 24);
PIN(tk_field, batching, 28);
SIZE(tk_field, 32);

PIN(tk_graph, struct_size, 0);
PIN(tk_graph, apply, 8);
PIN(tk_graph, restore, 16);
SIZE(tk_graph, 24);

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
SIZE(tk_host, 80);

PIN(tk_importer, struct_size, 0);
PIN(tk_importer, convert, 8);
SIZE(tk_importer, 16);

PIN(tk_input, struct_size, 0);
PIN(tk_input, data, 8);
PIN(tk_input, shape, 16);
PIN(tk_input, strides, 24);
PIN(tk_input, rank, 32);
PIN(tk_input, to_world, 40);
PIN(tk_input, boxes, 48);
PIN(tk_input, box_count, 56);
PIN(tk_input, dtype, 64);
PIN(tk_input, reserved, 68);
SIZE(tk_input, 72);

PIN(tk_libtorch_api, struct_size, 0);
PIN(tk_libtorch_api, unwrap, 8);
PIN(tk_libtorch_api, wrap, 16);
PIN(tk_libtorch_api, declare, 24);
PIN(tk_libtorch_api, bind, 32);
SIZE(tk_libtorch_api, 40);

PIN(tk_loss, struct_size, 0);
PIN(tk_loss, sum, 8);
PIN(tk_loss, count, 16);
PIN(tk_loss, measure, 24);
SIZE(tk_loss, 32);

PIN(tk_metric, struct_size, 0);
PIN(tk_metric, tally, 8);
PIN(tk_metric, summarize, 16);
PIN(tk_metric, score_files, 24);
SIZE(tk_metric, 32);

PIN(tk_model, struct_size, 0);
PIN(tk_model, forward, 8);
SIZE(tk_model, 16);

PIN(tk_network_options, struct_size, 0);
PIN(tk_network_options, checkpoint, 8);
PIN(tk_network_options, plugin, 16);
PIN(tk_network_options, settings, 24);
PIN(tk_network_options, plugin_path, 32);
PIN(tk_network_options, log, 40);
PIN(tk_network_options, log_data, 48);
SIZE(tk_network_options, 56);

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
SIZE(tk_node_api, 136);

PIN(tk_operation_api, struct_size, 0);
PIN(tk_operation_api, resolve, 8);
PIN(tk_operation_api, call, 16);
SIZE(tk_operation_api, 24);

PIN(tk_own_operation, struct_size, 0);
PIN(tk_own_operation, name, 8);
PIN(tk_own_operation, forward, 16);
PIN(tk_own_operation, backward, 24);
SIZE(tk_own_operation, 32);

PIN(tk_own_operation_api, struct_size, 0);
PIN(tk_own_operation_api, apply, 8);
SIZE(tk_own_operation_api, 16);

PIN(tk_plugin, struct_size, 0);
PIN(tk_plugin, abi_major, 8);
PIN(tk_plugin, abi_minor, 12);
PIN(tk_plugin, components, 16);
SIZE(tk_plugin, 24);

PIN(tk_reader, struct_size, 0);
PIN(tk_reader, read, 8);
SIZE(tk_reader, 16);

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
SIZE(tk_record_api, 88);

PIN(tk_review, struct_size, 0);
PIN(tk_review, score_sample, 8);
PIN(tk_review, review, 16);
SIZE(tk_review, 24);

PIN(tk_setup, struct_size, 0);
PIN(tk_setup, options, 8);
PIN(tk_setup, description, 16);
PIN(tk_setup, path, 24);
SIZE(tk_setup, 32);

PIN(tk_source, struct_size, 0);
PIN(tk_source, path, 8);
PIN(tk_source, bytes, 16);
PIN(tk_source, byte_count, 24);
SIZE(tk_source, 32);

PIN(tk_stages, struct_size, 0);
PIN(tk_stages, describe, 8);
PIN(tk_stages, run, 16);
SIZE(tk_stages, 24);

PIN(tk_state_api, struct_size, 0);
PIN(tk_state_api, declare, 8);
PIN(tk_state_api, read, 16);
PIN(tk_state_api, is_training, 24);
SIZE(tk_state_api, 32);

PIN(tk_tensor_api, struct_size, 0);
PIN(tk_tensor_api, create, 8);
PIN(tk_tensor_api, map, 16);
PIN(tk_tensor_api, retain, 24);
PIN(tk_tensor_api, release, 32);
PIN(tk_tensor_api, dtype, 40);
PIN(tk_tensor_api, rank, 48);
PIN(tk_tensor_api, shape, 56);
SIZE(tk_tensor_api, 64);

PIN(tk_transform, struct_size, 0);
PIN(tk_transform, apply, 8);
SIZE(tk_transform, 16);

PIN(tk_weights, struct_size, 0);
PIN(tk_weights, read, 8);
SIZE(tk_weights, 16);

PIN(tk_writer, struct_size, 0);
PIN(tk_writer, write, 8);
PIN(tk_writer, finish, 16);
SIZE(tk_writer, 24);

VALUE(TK_OK, 0);
VALUE(TK_FAILED, 1);
VALUE(TK_BAD_INPUT, 2);
VALUE(TK_CANCELLED, 3);

VALUE(TK_MODE_EVAL, 0);
VALUE(TK_MODE_TRAIN, 1);

VALUE(TK_INFO, 0);
VALUE(TK_WARNING, 1);
VALUE(TK_ERROR, 2);

VALUE(TK_NODE_NULL, 0);
VALUE(TK_NODE_BOOL, 1);
VALUE(TK_NODE_INT, 2);
VALUE(TK_NODE_FLOAT, 3);
VALUE(TK_NODE_STRING, 4);
VALUE(TK_NODE_LIST, 5);
VALUE(TK_NODE_MAP, 6);

VALUE(TK_ARG_DEFAULT, 0);
VALUE(TK_ARG_NONE, 1);
VALUE(TK_ARG_BOOL, 2);
VALUE(TK_ARG_INT, 3);
VALUE(TK_ARG_FLOAT, 4);
VALUE(TK_ARG_STRING, 5);
VALUE(TK_ARG_DTYPE, 6);
VALUE(TK_ARG_TENSOR, 7);
VALUE(TK_ARG_INTS, 8);
VALUE(TK_ARG_FLOATS, 9);
VALUE(TK_ARG_TENSORS, 10);

VALUE(TK_ROLE_PLAIN, 0);
VALUE(TK_ROLE_IMAGE, 1);
VALUE(TK_ROLE_MASK, 2);
VALUE(TK_ROLE_BOXES, 3);
VALUE(TK_ROLE_KEYPOINTS, 4);
VALUE(TK_ROLE_HEATMAP, 5);
VALUE(TK_ROLE_PER_OBJECT, 6);

VALUE(TK_BATCH_NONE, 0);
VALUE(TK_BATCH_STACK, 1);
VALUE(TK_BATCH_PAD, 2);
VALUE(TK_BATCH_RAGGED, 3);

VALUE(TK_BOOL, 1);
VALUE(TK_UINT8, 2);
VALUE(TK_INT8, 3);
VALUE(TK_UINT16, 4);
VALUE(TK_INT16, 5);
VALUE(TK_INT32, 6);
VALUE(TK_INT64, 7);
VALUE(TK_FLOAT16, 8);
VALUE(TK_BFLOAT16, 9);
VALUE(TK_FLOAT32, 10);
VALUE(TK_FLOAT64, 11);

VALUE(TK_INIT_CONSTANT, 0);
VALUE(TK_INIT_UNIFORM, 1);
VALUE(TK_INIT_NORMAL, 2);
VALUE(TK_INIT_TRUNCATED_NORMAL, 3);
VALUE(TK_INIT_PATTERN, 4);

VALUE(TK_STATE_BUFFER, 1);
VALUE(TK_STATE_NO_DECAY, 2);

#if TK_ABI_MINOR >= 1
#undef PINNED_MINOR
#define PINNED_MINOR 1

PIN(tk_network_options, precision, 56);
PIN(tk_network_options, device, 64);
SIZE(tk_network_options, 72);

VALUE(TK_ROLE_OBJECT_MASKS, 7);

PIN(tk_filter, struct_size, 0);
PIN(tk_filter, apply, 8);
SIZE(tk_filter, 16);

PIN(tk_folder, struct_size, 0);
PIN(tk_folder, open, 8);
SIZE(tk_folder, 16);

PIN(tk_planner, struct_size, 0);
PIN(tk_planner, plan, 8);
SIZE(tk_planner, 16);

PIN(tk_prepare, struct_size, 0);
PIN(tk_prepare, prepare, 8);
SIZE(tk_prepare, 16);

PIN(tk_region, struct_size, 0);
PIN(tk_region, x, 8);
PIN(tk_region, y, 16);
PIN(tk_region, width, 24);
PIN(tk_region, height, 32);
PIN(tk_region, least_width, 40);
PIN(tk_region, least_height, 48);
SIZE(tk_region, 56);

PIN(tk_regions, struct_size, 0);
PIN(tk_regions, measure, 8);
PIN(tk_regions, read, 16);
SIZE(tk_regions, 24);

PIN(tk_samples_api, struct_size, 0);
PIN(tk_samples_api, draw, 8);
SIZE(tk_samples_api, 16);
#endif

_Static_assert(sizeof(tk_argument) == 16, "tk_argument is passed in arrays");
