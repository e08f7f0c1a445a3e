/* An extension that imports the C interface here and solves in caller_solve.c. */
#define FASTWLS_UNIQUE_SYMBOL caller_fastwls
#include "fastwls.h"

PyObject* caller_solve(PyObject* self, PyObject* arguments);

static PyObject* load(PyObject* self, PyObject* unused) {
  (void)self, (void)unused;
  if (import_fastwls() < 0) return NULL;
  Py_RETURN_NONE;
}

static PyObject* message(PyObject* self, PyObject* status) {
  (void)self;
  return PyUnicode_FromString(fastwls_status_message((int)PyLong_AsLong(status)));
}

static PyMethodDef methods[] = {{"load", load, METH_NOARGS, NULL},
                                {"message", message, METH_O, NULL},
                                {"solve", caller_solve, METH_VARARGS, NULL},
                                {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "caller", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit_caller(void) { return PyModule_Create(&definition); }
