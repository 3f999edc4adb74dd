// The Ethereum addresses of a point's images: accounts, or their contracts.

#ifndef SALT_AT

// Coordinates are kept in the order x, y, -y, beta x, beta^2 x, as the lanes of a message.
#define COORDINATES (IMAGES == 1 ? 2 : 5)

INLINE void coordinate_lanes(Subgroup subgroup, Lane lanes[COORDINATES][4], Number x, Number y) {
  Number coordinates[COORDINATES] = {x, y};
#if IMAGES > 1
  coordinates[2] = negation(y);
  coordinates[3] = times_beta(x);
  coordinates[4] = times_beta_squared(x, coordinates[3]);
#endif
#pragma unroll 1
  for (int c = 0; c < COORDINATES; c++) {
    Number value = reduced(coordinates[c]);
    UNROLL_LANES
    for (int i = 0; i < 4; i++) {
      Lane own = {swap_bytes(value.w[7 - 2 * i]), swap_bytes(value.w[6 - 2 * i])};
      lanes[c][i] = to_subgroup(subgroup, own);
    }
  }
}

// Returns a bit for each image that is to be reported.
INLINE uint try_point(Subgroup subgroup, __constant Parameters *parameters, __global const uint2 *ranges, Sum sum,
                      __global const Point *centre) {
  Lane lanes[COORDINATES][4];
  coordinate_lanes(subgroup, lanes, sum.x, y_of(sum, centre));
  uint sought = 0;
#pragma unroll 1
  for (uint image = 0; image < IMAGES; image++) {
    Lane s[25];
#pragma unroll
    for (int i = 0; i < 4; i++) s[i] = lanes[image < 2 ? 0 : 2 + image / 2][i], s[4 + i] = lanes[1 + image % 2][i];
    s[8] = uniform_lane(subgroup, 1);
    derive(subgroup, s, 9);
    sought |= (uint)is_sought(subgroup, parameters, ranges, s) << image;
    rejoin(subgroup);
  }
  return sought;
}

#endif
