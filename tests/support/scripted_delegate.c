// An external delegate that stands in for an exploit: it runs the Python of its one option inside
// the worker, and then declines to serve. It needs a second library, as a vendor's would.
#include <stddef.h>

int PyGILState_Ensure(void);
void PyGILState_Release(int);
int PyRun_SimpleString(const char *);
const char *reason_to_decline(void);

void *tflite_plugin_create_delegate(char **keys, char **values, int count,
                                    void (*report)(const char *)) {
  int state = PyGILState_Ensure();
  PyRun_SimpleString(values[0]);
  PyGILState_Release(state);
  report(reason_to_decline());
  return NULL;
}

void tflite_plugin_destroy_delegate(void *delegate) {}
