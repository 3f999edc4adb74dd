// The walk through consecutive curve points. `try_point` of ethereum.h or bitcoin.h hashes each.
//
// The host cuts the offsets into rows of two points for each work-item, and gives the point at the
// centre C of each, half-way between two offsets. Work-item t owns the step S = (t + 1/2) G and
// tries C - S and C + S in every row. Both need 1 / (C.x - S.x), and one inversion serves many
// rows (Montgomery's trick). The host keeps back any row in which that difference is zero. No
// state passes from one launch to the next.

#ifndef SALT_AT

// Candidate `point * IMAGES + image` of a row counts if it is among the `count` from `first` on.
typedef struct {
  Point centre;
  uint first, count;
} Row;

// `products` has room for `depth` numbers for each work-item: that many rows share an inversion.
__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void try_rows(__global Reports *reports, __constant Parameters *parameters, __global const uint2 *ranges,
              __global const Row *rows, uint row_count,
              __global const Point *steps, __global Number *products, uint depth) {
  DECLARE_SUBGROUP(subgroup, parameters);
  const uint id = get_global_id(0), width = get_global_size(0);
  __global const Point *step = steps + id;

  for (uint begin = 0; begin < row_count; begin += depth) {
    const uint end = min(begin + depth, row_count);
    Number running = {{1, 0, 0, 0, 0, 0, 0, 0}};
#pragma unroll 1
    for (uint r = begin; r < end; r++) {
      products[(r - begin) * width + id] = running;
      running = product(running, difference(rows[r].centre.x, step->x));
    }
    running = inverse(running);

    Number dx_inverse;
#pragma unroll 1
    for (uint left = 2 * end; left > 2 * begin; left--) {
      // The rows go from the last to the first, each with C + S and then C - S.
      const uint r = (left - 1) / 2, ahead = (left - 1) % 2;
      __global const Point *centre = &rows[r].centre;
      Number step_y = step->y;
      if (ahead) {
        dx_inverse = product(running, products[(r - begin) * width + id]);
        running = product(running, difference(centre->x, step->x));
      } else {
        step_y = negation(step_y);
      }
      Sum sum;
      sum.slope = product(difference(centre->y, step_y), dx_inverse);
      sum.x = difference(difference(product(sum.slope, sum.slope), centre->x), step->x);

      uint candidate = (ahead ? width + id : width - 1 - id) * IMAGES;
#pragma unroll 1
      for (uint sought = try_point(subgroup, parameters, ranges, sum, centre); sought; sought >>= 1, candidate++) {
        if (sought & 1 && candidate - rows[r].first < rows[r].count) report(reports, r, candidate);
      }
      rejoin(subgroup);
    }
  }
}

#endif
