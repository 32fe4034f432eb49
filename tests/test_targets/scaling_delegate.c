// An external delegate that takes a whole graph of one float input and output, and multiplies by
// its option `factor`. With `factor` "crash" it aborts, and with "idle" it takes no operator.
// The wheel has no headers, so these are the leading fields of TFLite's structures.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int size, data[]; } Ints;
typedef struct { Ints *inputs, *outputs; } Node;
typedef struct { int type; float *data; void *before[3]; size_t bytes; void *after[8]; } Tensor;
typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  void *init, *free, *prepare;
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *name;
  int version;
  void *rest[3];
} Registration;

struct Context {
  size_t tensor_count;
  int (*get_plan)(Context *, Ints **);
  Tensor *tensors;
  void *unused[5];
  int (*replace_nodes)(Context *, Registration, const Ints *, Delegate *);
};

struct Delegate {
  void *data;
  int (*prepare)(Context *, Delegate *);
  void *buffer_functions[3];
  int64_t flags;
  void *rest;
};

static char factor[32];

static int invoke(Context *context, Node *node) {
  Tensor *in = &context->tensors[node->inputs->data[0]];
  Tensor *out = &context->tensors[node->outputs->data[0]];
  if (!strcmp(factor, "crash")) abort();
  for (size_t i = 0; i < in->bytes / sizeof(float); i++) out->data[i] = in->data[i] * atof(factor);
  return 0;
}

static int prepare(Context *context, Delegate *delegate) {
  Ints *plan;
  if (!strcmp(factor, "idle")) return 0;
  if (context->get_plan(context, &plan)) return 1;
  Registration kernel = {.invoke = invoke, .name = "scaling"};
  return context->replace_nodes(context, kernel, plan, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, int count,
                                        void (*report)(const char *)) {
  if (count != 1 || strcmp(keys[0], "factor")) {
    report("factor is required");
    return NULL;
  }
  strncpy(factor, values[0], sizeof factor - 1);
  Delegate *delegate = calloc(1, sizeof *delegate);
  delegate->prepare = prepare;
  delegate->flags = 1;  // Allows dynamic tensors, so unknown operators are not prepared first.
  return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
