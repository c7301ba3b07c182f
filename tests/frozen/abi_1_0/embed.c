/* Uses every function of libtoolkit 1.0. It gives the picture on its standard input to the frozen
 * checkpoint, and prints the logits as the frozen writer does.
 * Usage: frozen_embed CHECKPOINT PLUGIN_FOLDER <PICTURE.grid */
#include "toolkit/embed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 8, PIXELS = SIDE * SIDE };

static void expect(bool holds, const char* promise) {
  if (holds) return;
  fprintf(stderr, "not so: %s (the last error was '%s')\n", promise, tk_last_error());
  exit(1);
}
#define EXPECT(condition) expect(condition, #condition)

static void count_message(void* count, tk_severity severity, const char* message) {
  EXPECT(severity >= TK_INFO && *message != '\0');
  ++*(int*)count;
}

static tk_array logits_of(const tk_prediction* prediction) {
  tk_array array = {.struct_size = sizeof(tk_array)};
  EXPECT(tk_prediction_at(prediction, 3, &array) && strcmp(array.name, "mask") == 0);
  EXPECT(array.dtype == TK_UINT8 && !tk_prediction_at(prediction, 4, &array));
  EXPECT(tk_prediction_at(prediction, 0, &array) && strcmp(array.name, "mask_logits") == 0);
  EXPECT(array.dtype == TK_FLOAT32 && array.rank == 3 && array.shape[2] == SIDE);
  return array;
}

static tk_prediction* predict(const tk_network* network, const uint8_t* first,
                              const int64_t* strides) {
  const int64_t shape[] = {1, SIDE, SIDE};
  const tk_input input = {.struct_size = sizeof(tk_input),
                          .data = first,
                          .shape = shape,
                          .strides = strides,
                          .rank = 3,
                          .dtype = TK_UINT8};
  tk_prediction* prediction = NULL;
  EXPECT(tk_network_predict(network, &input, &prediction) == TK_OK);
  return prediction;
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  uint8_t digits[PIXELS];
  uint8_t backwards[PIXELS];
  for (int i = 0; i < PIXELS; ++i) {
    char digit = 0;
    EXPECT(scanf(" %c", &digit) == 1);
    digits[i] = backwards[PIXELS - 1 - i] = (uint8_t)(digit - '0');
  }

  int messages = 0;
  const char* const settings[] = {"threads=1", NULL};
  const char* const folders[] = {argv[2], NULL};
  tk_network_options options = {.struct_size = sizeof(tk_network_options),
                                .checkpoint = "absent.safetensors",
                                .settings = settings,
                                .plugin_path = folders,
                                .log = count_message,
                                .log_data = &messages};
  tk_network* network = NULL;
  EXPECT(tk_network_open(&options, &network) == TK_BAD_INPUT && network == NULL);
  EXPECT(strstr(tk_last_error(), "absent.safetensors") != NULL);
  options.checkpoint = argv[1];
  EXPECT(tk_network_open(&options, &network) == TK_OK);
  EXPECT(strcmp(tk_network_class(network, 0), "bright") == 0 && !tk_network_class(network, 1));
  EXPECT(strstr(tk_network_description(network), "\"input_size\"") != NULL);

  const int64_t reversed[] = {0, -SIDE, -1};
  tk_prediction* plain = predict(network, digits, NULL);
  tk_prediction* strided = predict(network, &backwards[PIXELS - 1], reversed);
  tk_network_close(network);
  tk_network_close(NULL);

  const float* logits = logits_of(plain).data;
  const float* same = logits_of(strided).data;
  printf("mask_logits");
  for (int i = 0; i < PIXELS; ++i) {
    EXPECT(logits[i] == same[i]);
    printf(" %.5g", logits[i]);
  }
  printf("\n");
  tk_prediction_free(plain);
  tk_prediction_free(strided);
  tk_prediction_free(NULL);
  return 0;
}
