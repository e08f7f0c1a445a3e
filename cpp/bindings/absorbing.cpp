// Absorbed effects.
#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "rows/views.hpp"
#include "stats/absorb.hpp"
#include "stats/absorb_complement.hpp"
#include "stats/absorb_rank.hpp"
#include "stats/labels.hpp"

namespace fastwls::bindings {
namespace {

using LabelCodes = py::array_t<Index, py::array::c_style | py::array::forcecast>;
using RowFlags = py::array_t<bool, py::array::c_style | py::array::forcecast>;

struct RankedPanel {
  Panel panel;
  EffectRank rank;
};

void require_one_per_row(const py::array& array, Index rows) {
  if (array.ndim() != 1 || array.size() != rows) throw py::value_error("expected one value for each row");
}

RankedPanel make_panel(const std::vector<LabelCodes>& codes, const std::vector<Index>& counts,
                       const std::optional<Doubles>& weights, Singletons rule) {
  if (codes.empty() || codes.size() != counts.size() || std::ranges::min(counts) < 0)
    throw py::value_error("expected codes and their count for each of one or more factors");
  const Index rows = codes[0].size();
  std::vector<FactorCodes> factors;
  for (std::size_t f = 0; f < codes.size(); ++f)
    require_one_per_row(codes[f], rows), factors.push_back({codes[f].data(), counts[f]});
  if (weights) require_one_per_row(*weights, rows);
  const double* row_weights = weights ? weights->data() : nullptr;
  const WithoutGil unlocked;
  Panel panel(factors, rows, row_weights, rule);
  EffectRank rank = find_rank(panel);
  return {std::move(panel), std::move(rank)};
}

struct AbsorbedColumns : Absorption {
  py::object residuals;
};

AbsorbedColumns absorb_columns(const RankedPanel& self, py::handle x, py::handle y) {
  const Design design(x);
  const Rows rows = rows_with_responses(design, y, py::none(), false, false);
  if (rows.count != self.panel.rows) throw py::value_error("expected one row for each label");
  double* residuals;
  const py::ssize_t shape[] = {rows.count, width_of(rows)};
  AbsorbedColumns found{{}, new_array(shape, residuals)};
  {
    const WithoutGil unlocked(rows);
    static_cast<Absorption&>(found) = absorb(self.panel, self.rank.independent, rows, residuals);
  }
  return found;
}

std::pair<py::object, double> leverage_of_effects(const RankedPanel& self) {
  double* leverage;
  py::object array = new_vector(self.panel.rows, leverage);
  double error;
  {
    const WithoutGil unlocked;
    std::fill_n(leverage, self.panel.rows, 0.0);
    error = Complement::factor(self.panel, self.rank.independent, Complement::Purpose::leverage)
                ->write_leverage(leverage);
  }
  return {array, error};
}

Indices anchor_rows(const RankedPanel& self) {
  Indices anchors(self.panel.units(), uninitialized);
  for (Index unit = 0; unit < anchors.size(); ++unit)
    anchors[unit] = self.panel.order[self.panel.starts[unit]];
  return anchors;
}

bool is_nested_in(const LabelCodes& codes, Index count, const LabelCodes& clusters,
                  const RowFlags& is_present) {
  require_one_per_row(clusters, codes.size()), require_one_per_row(is_present, codes.size());
  const WithoutGil unlocked;
  return is_nested(codes.data(), count, clusters.data(), is_present.data(), codes.size());
}

}  // namespace

void bind_absorbing(py::module_& module) {
  py::native_enum<Singletons>(module, "Singletons", "enum.Enum")
      .value("KEPT", Singletons::kept)
      .value("DROPPED", Singletons::dropped)
      .value("DROPPED_UNLESS_REPEATED", Singletons::dropped_unless_repeated)
      .finalize();
  py::class_<AbsorbedColumns>(module, "AbsorbedColumns")
      .def_readonly("residuals", &AbsorbedColumns::residuals)
      .def_readonly("effects", &AbsorbedColumns::effects)
      .def_readonly("size", &AbsorbedColumns::size)
      .def_readonly("weighted_size", &AbsorbedColumns::weighted_size)
      .def_readonly("residual_size", &AbsorbedColumns::residual_size);
  using Self = const RankedPanel&;
  py::class_<RankedPanel>(module, "Panel")
      .def(py::init(&make_panel))
      .def_property_readonly("rank",
                             [](Self self) { return self.panel.units() + self.rank.independent.size(); })
      .def_property_readonly("largest", [](Self self) { return self.panel.largest; })
      .def_property_readonly("singletons", [](Self self) { return self.panel.singletons; })
      .def_property_readonly("is_present", [](Self self) -> auto& { return self.panel.is_present; })
      .def_property_readonly("numbers", [](Self self) -> auto& { return self.panel.numbers; })
      .def_property_readonly("signatures", [](Self self) -> auto& { return self.rank.signatures; })
      .def_property_readonly("anchors", anchor_rows)
      .def("absorb", absorb_columns)
      .def("leverage", leverage_of_effects);
  module.def("is_nested", is_nested_in);
  module.attr("signature_modulus") = signature_modulus;
}

}  // namespace fastwls::bindings
