#include "constrain/redundancy.hpp"

#include "constrain/column_qr.hpp"
#include "tuning.hpp"

namespace fastwls {
namespace {

struct RowSpan {
  // Each column is divided by its size, unless `sizes` is null.
  RowSpan(MatrixView rows, const double* sizes, double tolerance)
      : qr(rows.columns, rows.rows), kept(rows.rows, uninitialized) {
    Vector row(rows.columns, uninitialized);
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index j = 0; j < rows.columns; ++j)
        row[j] = sizes && sizes[j] > 0 ? rows[i][j] / sizes[j] : rows[i][j];
      if (qr.add(row.data(), tolerance)) kept[qr.size() - 1] = i;
    }
    kept.shrink(qr.size());
  }

  ColumnQr qr;
  Indices kept;
};

}  // namespace

Indices independent_rows(MatrixView equalities, const double* sizes, double tolerance) {
  if (equalities.rows <= 1) {
    const double* end = equalities.data + equalities.rows * equalities.columns;
    return Indices(std::any_of(equalities.data, end, [](double entry) { return entry != 0; }));
  }
  Indices kept = RowSpan(equalities, nullptr, tolerance).kept;
  if (kept.size() == equalities.rows) return kept;
  Indices others = RowSpan(equalities, sizes, tolerance).kept;
  return others.size() > kept.size() ? others : kept;
}

Buffer<bool> determined_coefficients(MatrixView equalities, const double* sizes) {
  const RowSpan plain(equalities, nullptr, tuning::rank_tolerance),
      sized(equalities, sizes, tuning::rank_tolerance);
  Buffer<bool> determined(equalities.columns);
  Vector unit(equalities.columns);
  for (Index j = 0; j < unit.size(); ++j) {
    unit[j] = 1;
    determined[j] = plain.qr.spans(unit.data(), tuning::rank_tolerance) &&
                    sized.qr.spans(unit.data(), tuning::rank_tolerance);
    unit[j] = 0;
  }
  return determined;
}

}  // namespace fastwls
