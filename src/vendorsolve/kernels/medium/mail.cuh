// How the blocks of a cooperative launch pass vectors to each other, with no fence and no barrier.
//
// The lowest bit of each 64-bit word is a stamp, and a reader polls until it is that of its step. The number that
// held the bit is rounded to even, for its sender too, so all blocks go on from the same values. Steps use two
// mailboxes in turn. That suffices if every block sends something at each step that all the others wait for.
#pragma once
#include "medium/pack.cuh"

#define EACH_OF_PACK(e) UNROLL for (int e = 0; e < PACK; e++)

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
                letter.words.low ^= stamp, letter.words.high ^= stamp;
                is_stale |= (letter.words.low | letter.words.high) & 1;
                packs[c] = letter.pack;
            }
            if (!is_stale) return;
        }
    }
};
