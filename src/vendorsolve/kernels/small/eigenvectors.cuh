// Eigenvectors of the Schur form that schur.cuh leaves, by back substitution: a vector a thread.
#pragma once
#include "common/scalar.cuh"

constexpr R MOST_GROWTH = 1024;  // a vector is scaled down before an element passes this, so that no sum overflows
constexpr R LEAST_PIVOT = SMALLEST_NORMAL / (EPSILON * EPSILON);  // so that no rescaling underflows

// The Schur form, or with `is_flipped` its mirror image about the antidiagonal. The image's right eigenvectors are the
// form's left ones, reversed and conjugated.
template <class Square> struct Schur {
    Square h;
    int n;
    const Complex *w;
    bool is_flipped;

    INLINE int place(int k) const { return is_flipped ? n - 1 - k : k; }
    INLINE T &operator()(int i, int j) const { return is_flipped ? h(place(j), place(i)) : h(i, j); }
    INLINE Complex value(int k) const { return w[place(k)]; }
    INLINE bool ends_pair(int k) const { return !COMPLEX && (is_flipped ? value(k).im > 0 : value(k).im < 0); }
    INLINE bool starts_pair(int k) const { return !COMPLEX && value(k).im != 0 && !ends_pair(k); }
};

// The vector of value(last), whose block is top...last. Its elements before the block's are kept in the block's rows,
// to the left of it, where the form has only zeros: for a pair, the real parts in one and the imaginary in the other.
template <class Form> struct Eigenvector {
    Form t;
    int top, last;
    Complex at_top, at_last;
    R least_pivot;

    INLINE Eigenvector(Form t, int last) : t(t), top(last - t.ends_pair(last)), last(last), at_top(1), at_last(1) {
        least_pivot = larger(2 * EPSILON * magnitude(t.value(last)), LEAST_PIVOT);
        if (top < last) {
            at_top = Complex(real_part(t(top, top) - t(last, last)) / 2, t.value(last).im);
            at_last = t(last, top);
            rescale(top, Scale(larger(peak_bits(at_top), peak_bits(at_last))).down);
        }
        UNROLL_BY(1) for (int i = top - 1; i >= 0; i--) {
            if (t.ends_pair(i)) solve_two(--i);
            else divide(i, i, remainder(i, i + 1), shifted_element(i, i));
        }
    }

    INLINE Complex operator[](int k) const {
        if (k >= top) return k == top ? at_top : at_last;
        return top < last ? Complex(real_part(t(top, k)), real_part(t(last, k))) : Complex(t(top, k));
    }

    INLINE void set(int k, Complex x) {
        t(top, k) = make(x.re, x.im);
        if (top < last) t(last, k) = x.im;
    }

    INLINE void rescale(int first, R factor) {
        UNROLL_BY(1) for (int k = first; k < top; k++) set(k, (*this)[k] * factor);
        at_top = at_top * factor;
        at_last = at_last * factor;
    }

    INLINE Complex shifted_element(int i, int j) const { return Complex(t(i, j)) - (i == j ? t.value(last) : Complex(0)); }
    INLINE Complex raised(Complex pivot) const { return magnitude(pivot) < least_pivot ? Complex(least_pivot) : pivot; }

    INLINE Complex remainder(int i, int first) const {
        Complex sum = 0;
        UNROLL_BY(1) for (int k = first; k <= last; k++) sum = plus_product(sum, (*this)[k], -t(i, k));
        return sum;
    }

    // Sets element k to a quotient. Before a large one, the elements from `first` on are scaled down.
    INLINE void divide(int k, int first, Complex dividend, Complex pivot) {
        pivot = raised(pivot);
        set(k, dividend);
        if (magnitude(dividend) > MOST_GROWTH * magnitude(pivot))
            rescale(first, Scale(peak_bits(dividend)).down * Scale(peak_bits(pivot)).up);
        set(k, divide_by(pivot)((*this)[k]));
    }

    // Elements i and i + 1, of a pair's block, with complete pivoting.
    INLINE void solve_two(int i) {
        int row = i, col = i;
        UNROLL_BY(1) for (int corner = 1; corner < 4; corner++)
            if (magnitude(shifted_element(i + corner / 2, i + corner % 2)) > magnitude(shifted_element(row, col))) {
                row = i + corner / 2;
                col = i + corner % 2;
            }
        const int other_row = 2 * i + 1 - row, other_col = 2 * i + 1 - col;
        const Complex pivot = raised(shifted_element(row, col)), beside = shifted_element(row, other_col);
        const Complex multiplier = divide_by(pivot)(shifted_element(other_row, col));
        set(col, remainder(row, i + 2));  // kept there, so that it is rescaled with the rest
        divide(other_col, i, remainder(other_row, i + 2) - multiplier * (*this)[col],
               shifted_element(other_row, other_col) - multiplier * beside);
        divide(col, i, (*this)[col] - beside * (*this)[other_col], pivot);
    }
};
