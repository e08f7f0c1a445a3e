// The further passes that a Stream asks for. They are pickled, to run where the rows are, but never stored.
#include "accuracy/exact_gram.hpp"
#include "accuracy/gradient.hpp"
#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "factor/tsqr.hpp"

namespace fastwls::bindings {
namespace {

Summary scan(const Pass& pass, py::handle x, py::handle y, py::handle weights, bool intercept,
             bool drop_missing) {
  const Design design(x);
  const Rows rows = rows_with_responses(design, y, weights, intercept, drop_missing);
  if (rows.columns != pass.columns || rows.responses != pass.responses)
    throw py::value_error("the rows do not match the pass");
  const WithoutGil unlocked;
  return pass.scan(rows);
}

Summary merge_summaries(const Pass& pass, Summary both, const Summary& other) {
  if (both.size() != other.size()) throw py::value_error("the summaries come from different passes");
  pass.merge(both, other);
  return both;
}

RowStatistics statistics_of(double count, double weight_sum, double weight_max, double weight_min,
                            Vector sizes) {
  RowStatistics rows(0);
  rows.count = count, rows.weight_sum = weight_sum, rows.weight_max = weight_max,
  rows.weight_min = weight_min;
  rows.sizes = std::move(sizes);
  return rows;
}

// Pickles an object as a call of its class with these fields.
template <class Type, class... Fields>
auto rebuilt_from(Fields... fields) {
  return [=](const Type& object) {
    return py::make_tuple(py::type::of<Type>(), py::make_tuple(object.*fields...));
  };
}

template <class Type>
using PassClass = py::class_<Type, Pass, std::shared_ptr<Type>>;

}  // namespace

void bind_passes(py::module_& module) {
  py::class_<RowStatistics>(module, "RowStatistics")
      .def(py::init(&statistics_of))
      .def("__reduce__", rebuilt_from<RowStatistics>(&RowStatistics::count, &RowStatistics::weight_sum,
                                                     &RowStatistics::weight_max, &RowStatistics::weight_min,
                                                     &RowStatistics::sizes));
  py::class_<Pass, std::shared_ptr<Pass>>(module, "Pass").def("scan", scan).def("merge", merge_summaries);
  PassClass<UnweightedQrPass>(module, "UnweightedQrPass")
      .def(py::init<Index, Index>())
      .def("__reduce__", rebuilt_from<UnweightedQrPass>(&Pass::columns, &Pass::responses));
  PassClass<GradientPass>(module, "GradientPass")
      .def(py::init<RowStatistics, Indices, Matrix, Matrix>())
      .def("__reduce__", rebuilt_from<GradientPass>(&GradientPass::statistics, &GradientPass::chosen,
                                                    &GradientPass::coef, &GradientPass::low));
  PassClass<ExactGramPass>(module, "ExactGramPass")
      .def(py::init<RowStatistics, Index, Indices, Index, Index>())
      .def("__reduce__",
           rebuilt_from<ExactGramPass>(&ExactGramPass::statistics, &Pass::columns, &ExactGramPass::chosen,
                                       &ExactGramPass::pivots, &ExactGramPass::extra_bits));
}

}  // namespace fastwls::bindings
