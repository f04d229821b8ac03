// Copies nested Python lists of numbers into one buffer, through CPython's limited API.
//
// It decides nothing: what it cannot store as asked, it leaves to torchtf/_core/literals.py, which words
// every error. Without Python's headers, or that API, the library is built without it.
#if __has_include(<Python.h>)
#include <pyconfig.h>
#ifndef Py_GIL_DISABLED

#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace torchtf::lists {
namespace {

constexpr int kMaxRank = 32;  // numpy 1 has no more.
constexpr Py_ssize_t kMaxElements = INT32_MAX;
constexpr long long kExactInDouble = 1LL << 53;

bool is_row(PyObject* value) { return PyList_CheckExact(value) || PyTuple_CheckExact(value); }

auto getter_of(PyObject* row) { return PyList_CheckExact(row) ? PyList_GetItem : PyTuple_GetItem; }

// Only exact built-in and numpy types are read, so no Python code runs that could change a list meanwhile.
template <class T>
class Reader {
 public:
  Reader(PyObject* leaf_types, char* out) : leaf_types_(leaf_types), out_(reinterpret_cast<T*>(out)) {}

  bool read(PyObject* value, const Py_ssize_t* shape, int rank) {
    if (rank == 0) return leaf(value, *out_++);
    const Py_ssize_t size = *shape;
    if (!is_row(value) || Py_SIZE(value) != size) return false;
    const auto get = getter_of(value);
    if (rank > 1) {
      for (Py_ssize_t i = 0; i < size; ++i) {
        if (!read(get(value, i), shape + 1, rank - 1)) return false;
      }
      return true;
    }
    T* const out = out_;
    out_ += size;
    for (Py_ssize_t i = 0; i < size; ++i) {
      PyObject* const item = get(value, i);
      if (!(std::is_floating_point_v<T> && PyFloat_CheckExact(item) ? real(item, out[i]) : leaf(item, out[i]))) {
        return false;
      }
    }
    return true;
  }

 private:
  __attribute__((always_inline)) bool leaf(PyObject* value, T& out) {
    if constexpr (std::is_same_v<T, bool>) {
      out = value == Py_True;
      return out || value == Py_False;
    } else {
      PyTypeObject* const type = Py_TYPE(value);
      if (type != last_type_) [[unlikely]] {
        if (!PyDict_GetItem(leaf_types_, reinterpret_cast<PyObject*>(type))) return false;
        last_type_ = type;
        last_is_integer_ = PyIndex_Check(value);
      }
      return last_is_integer_ ? integer(value, out) : real(value, out);
    }
  }

  static bool integer(PyObject* value, T& out) {
    int overflow;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    out = static_cast<T>(number);
    if constexpr (std::is_integral_v<T>) return !overflow && out == number;
    return !overflow && -kExactInDouble <= number && number <= kExactInDouble;
  }

  static bool real(PyObject* value, T& out) {
    if constexpr (std::is_integral_v<T>) return false;
    const double number = PyFloat_AsDouble(value);
    out = static_cast<T>(number);
    return !std::isinf(out) || std::isinf(number);
  }

  PyObject* leaf_types_;
  T* out_;
  PyTypeObject* last_type_ = nullptr;
  bool last_is_integer_ = false;
};

struct Job {
  PyObject *value, *leaf_types;
  Py_ssize_t shape[kMaxRank], elements;
  int rank;

  // The filled bytearray, or null if T does not hold every leaf.
  template <class T>
  PyObject* stored_as() const {
    PyObject* buffer = PyByteArray_FromStringAndSize(nullptr, elements * sizeof(T));
    if (buffer && Reader<T>(leaf_types, PyByteArray_AsString(buffer)).read(value, shape, rank) && !PyErr_Occurred()) {
      return buffer;
    }
    Py_XDECREF(buffer);
    PyErr_Clear();
    return nullptr;
  }

  PyObject* stored_as(char code) const {
    switch (code) {
      case '?': return stored_as<bool>();
      case 'i': return stored_as<int32_t>();
      case 'q': return stored_as<int64_t>();
      case 'f': return stored_as<float>();
      case 'd': return stored_as<double>();
      default: return nullptr;
    }
  }

  PyObject* described(char code, PyObject* buffer) const {
    PyObject *sizes = PyTuple_New(rank), *name = PyUnicode_FromOrdinal(code);
    for (int i = 0; sizes && i < rank; ++i) PyTuple_SetItem(sizes, i, PyLong_FromSsize_t(shape[i]));
    PyObject* result = PyErr_Occurred() ? nullptr : PyTuple_Pack(3, sizes, name, buffer);
    Py_XDECREF(sizes);
    Py_XDECREF(name);
    Py_DECREF(buffer);
    return result;
  }
};

// read(value, codes) gives (shape, code, bytearray) or None. `codes` maps each type that a leaf may have to
// the numpy type codes, as bytes, to try in turn where the first leaf has that type.
PyObject* read(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (count != 2 || !PyDict_CheckExact(args[1])) {
    PyErr_SetString(PyExc_TypeError, "read takes a value and a dict");
    return nullptr;
  }
  Job job;
  job.value = args[0], job.leaf_types = args[1], job.elements = 1, job.rank = 0;
  PyObject* first = job.value;
  for (; is_row(first); first = getter_of(first)(first, 0)) {
    const Py_ssize_t size = Py_SIZE(first);
    if (job.rank == kMaxRank || size == 0 || size > kMaxElements / job.elements) return Py_NewRef(Py_None);
    job.shape[job.rank++] = size;
    job.elements *= size;
  }
  PyObject* codes = PyDict_GetItem(job.leaf_types, reinterpret_cast<PyObject*>(Py_TYPE(first)));
  for (const char* code = codes && PyBytes_CheckExact(codes) ? PyBytes_AsString(codes) : ""; *code; ++code) {
    if (PyObject* buffer = job.stored_as(*code)) return job.described(*code, buffer);
  }
  return Py_NewRef(Py_None);
}

}  // namespace
}  // namespace torchtf::lists

// The caller holds the GIL.
extern "C" __attribute__((visibility("default"))) PyObject* torchtf_list_reader() {
  static PyMethodDef method = {"read", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(torchtf::lists::read)),
                               METH_FASTCALL, nullptr};
  return PyCFunction_NewEx(&method, nullptr, nullptr);
}

#endif
#endif
