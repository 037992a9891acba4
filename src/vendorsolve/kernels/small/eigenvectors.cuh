// Eigenvectors of the Schur form that schur.cuh leaves, by back substitution.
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

// One thread has a vector. It keeps the elements in the rows of the vector's block, to the left of it, where the form has
// only zeros: for a pair, the real parts in one and the imaginary in the other.
struct InTheForm {
    static constexpr int SHARERS = 1;

    template <class Vector> static INLINE Complex get(const Vector &x, int k) {
        return x.top < x.last ? Complex(real_part(x.t(x.top, k)), real_part(x.t(x.last, k))) : Complex(x.t(x.top, k));
    }

    template <class Vector> static INLINE void put(const Vector &x, int k, Complex element) {
        x.t(x.top, k) = make(element.re, element.im);
        if (x.top < x.last) x.t(x.last, k) = element.im;
    }
};

// The vector of value(last), whose block is top...last. `Store` keeps its elements before the block's, and says how many
// lanes share its sums.
template <class Form, class Store = InTheForm> struct Eigenvector {
    static constexpr int SHARERS = Store::SHARERS;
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

    INLINE Complex operator[](int k) const { return k < top ? Store::get(*this, k) : k == top ? at_top : at_last; }

    INLINE void meet() const {
        if (SHARERS > 1) wave_sync();
    }

    INLINE void set(int k, Complex x) {
        meet();
        if (threadIdx.x % SHARERS == 0) Store::put(*this, k, x);
        meet();
    }

    INLINE void rescale(int first, R factor) {
        UNROLL_BY(1) for (int k = first + threadIdx.x % SHARERS; k < top; k += SHARERS) Store::put(*this, k, (*this)[k] * factor);
        meet();
        at_top = at_top * factor;
        at_last = at_last * factor;
    }

    INLINE Complex shifted_element(int i, int j) const { return Complex(t(i, j)) - (i == j ? t.value(last) : Complex(0)); }
    INLINE Complex raised(Complex pivot) const { return magnitude(pivot) < least_pivot ? Complex(least_pivot) : pivot; }

    INLINE Complex remainder(int i, int first) const {
        Complex sum = 0;
        UNROLL_BY(SHARERS > 1 ? 8 : 1) for (int k = first + threadIdx.x % SHARERS; k <= last; k += SHARERS)
            sum = plus_product(sum, (*this)[k], -t(i, k));
        return lanes_sum<SHARERS>(sum);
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
