// The ways in which the blocks of one launch wait for each other. All their counters and mailboxes start as zeros.
//
// A block may wait only for one that is running. A cooperative launch runs all at once. In any other, a block takes its
// work by a ticket, and waits only for earlier tickets.
#pragma once
#include "common/pack.cuh"

// 1. Tickets. One thread of the block draws, and tells the others.

INLINE unsigned draw_ticket(unsigned &drawn) { return atomicAdd(&drawn, 1u); }

// The `last` ticket resets the counter for the next launch.
INLINE unsigned draw_ticket(unsigned &drawn, unsigned last) { return atomicInc(&drawn, last); }

// 2. A count of finished work. One thread adds to it once the block has synchronised, and so releases all that the block
// wrote. One thread of another block awaits it, and that block then synchronises. Both return the count that they saw.

INLINE unsigned count_finished(unsigned &count) {
    __threadfence();
    return atomicAdd(&count, 1u);
}

// The count returns to 0 after `last`.
INLINE unsigned count_finished(unsigned &count, unsigned last) {
    __threadfence();
    return atomicInc(&count, last);
}

template <class Needed> INLINE unsigned await_count(const volatile unsigned &count, Needed needed) {
    unsigned seen;
    while ((seen = count) < needed) before_polling_again();
    __threadfence();
    return seen;
}

// 3. A barrier for the blocks along x of a cooperative launch, by all their threads. `turn` counts the earlier ones.
INLINE void blocks_sync(unsigned &arrivals, int turn) {
    __syncthreads();
    if (threadIdx.x == 0) {
        count_finished(arrivals);
        await_count(arrivals, (turn + 1) * gridDim.x);
    }
    __syncthreads();
}

// 4. A number that is its own flag, and so needs no fence. It is published with its bits flipped, and is never 0 then.

INLINE void publish_number(volatile Bits &word, R x) { word = larger<Bits>(~bits_of(x), 1); }  // all ones become another NaN

INLINE R await_number(const volatile Bits &word) {
    for (;; before_polling_again()) if (const Bits flipped = word) return from_bits(~flipped);
}

// This does not wait, so that many can be in flight. It says whether the number had come.
INLINE bool read_number(const volatile Bits &word, R &x) {
    const Bits flipped = word;
    x = from_bits(~flipped);
    return flipped;
}

// The same for two words at once.
INLINE void publish_words(Words &to, Words x) { store_uncached(&to, {larger(~x.low, 1ull), larger(~x.high, 1ull)}); }

INLINE bool read_words(const Words &from, Words &x) {
    const Words flipped = load_uncached(&from);
    x = {~flipped.low, ~flipped.high};
    return flipped.low && flipped.high;
}

// 5. Mail: vectors that the blocks of a cooperative launch exchange at every step, with no fence and no barrier.
//
// The lowest bit of each 64-bit word is a stamp, and a reader polls until it is that of its step. The number that
// held the bit is rounded to even, for its sender too, so all blocks go on from the same values. Steps use two
// mailboxes in turn. That suffices if every block sends something at each step that all the others wait for.

union Letter {
    Pack pack;
    Words words;
};

struct Mail {
    Words *box;
    u64 stamp;

    // Each mailbox has `size` packs, and starts as zeros.
    INLINE Mail(Words *boxes, int size, int step) : box(boxes + step % 2 * size), stamp(~step >> 1 & 1) {}

    INLINE void send(int slot, const Pack &pack) const {
        auto stamped = [&](u64 word) { return ((word + (word >> 1 & 1)) & ~1ull) | stamp; };
        const Letter letter = {pack};
        store_uncached(box + slot, {stamped(letter.words.low), stamped(letter.words.high)});
    }

    // All the loads are in flight at once.
    template <int COUNT> INLINE void receive(const int (&slots)[COUNT], Pack (&packs)[COUNT]) const {
        for (;; before_polling_again()) {
            unsigned is_stale = 0;
            UNROLL for (int c = 0; c < COUNT; c++) {
                Letter letter;
                letter.words = load_uncached(box + slots[c]);
                letter.words.low ^= stamp;
                letter.words.high ^= stamp;
                is_stale |= (letter.words.low | letter.words.high) & 1;
                packs[c] = letter.pack;
            }
            if (!is_stale) return;
        }
    }
};
