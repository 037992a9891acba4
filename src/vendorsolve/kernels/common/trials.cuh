// How `lstsq` tells rounding noise from small singular values: what its two cuts drop, and which solution then wins.
// It is C as well as C++: the cpu backend includes it.
#pragma once

enum { COARSE, FINE, CUTS, TRIALS = CUTS + 1 };  // the last trial is the QR factorisation's answer

// A singular value, and the length of its vector once each element is multiplied by the length of its column.
typedef struct { double value, weight; } Weighed;

// The quotient of the two is the value as if the columns had length 1. The SVD itself cannot resolve the least values,
// and the coarse cut also drops those that are small unscaled. The last trial keeps all.
INLINE double kept_by(int trial, Weighed own, Weighed largest, double coarse, double fine, double eps) {
    const double resolved = eps * sqrt(eps) * largest.value;
    if (trial == CUTS) return fmax(own.value, resolved);
    const double scaled = own.value / own.weight / fmax(largest.value / largest.weight, 1.0);
    const int is_kept = trial == COARSE ? scaled > coarse && own.value > 16 * eps * largest.value : scaled > fine && own.value > resolved;
    return is_kept ? own.value : 0;
}

// A row's residual, and what one rounding of each of its terms could change that by.
typedef struct { double re, im, rounding; } Residual;

// Contest c is between trial DEFENDER(c) and one that drops less. These are its sums of squares and products: over the
// rows, then of the change in the solution, and of the values that the defender drops.
enum { GAIN, LUCK, FLOOR, ALONG, FIT, CHANGE, DROPPED, SUMS };
#define DEFENDER(contest) ((contest) < 2 ? COARSE : FINE)
#define CHALLENGER(contest) ((contest) ? CUTS : FINE)

INLINE void add_row(double *sums, Residual own, Residual other, double b_re, double b_im) {
    const double before = own.re * own.re + own.im * own.im, after = other.re * other.re + other.im * other.im;
    const double noise = own.rounding * own.rounding, fit_re = b_re - own.re, fit_im = b_im - own.im;
    if (before <= 256 * noise && after <= 256 * noise) return;  // both fit it; a heavy row's noise would drown the rest
    sums[GAIN] += before - after;
    sums[LUCK] += before * other.rounding * other.rounding;
    sums[FLOOR] += noise;
    sums[ALONG] += fit_re * own.re + fit_im * own.im;
    sums[FIT] += fit_re * fit_re + fit_im * fit_im;
}

// A challenger must gain more than its own rounding could by luck. A gain does not count as far as it only mends the
// defender's length by less than the coarse cut, or is more than the dropped values can explain.
INLINE int is_won(const double *sums, double coarse) {
    const double mended = fmin(sums[ALONG] * sums[ALONG] / sums[FIT], coarse * coarse * sums[FIT]);
    const double needed = 8 * sqrt(sums[LUCK]) + 16 * sums[FLOOR];
    return sums[GAIN] - mended > needed && !(sums[DROPPED] * sums[CHANGE] < needed);
}

// A cut that dropped nothing is no trial.
INLINE int winner(const int *are_won, const int *ranks) {
    const int best = ranks[FINE] > ranks[COARSE] && ranks[FINE] < ranks[CUTS] && are_won[0] ? FINE : COARSE;
    return ranks[best] == ranks[CUTS] || are_won[1 + best] ? CUTS : best;
}
