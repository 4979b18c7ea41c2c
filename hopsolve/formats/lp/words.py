"""Work on the words of a text in bulk, without a Python object for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

KEY_COLUMNS = 3  # of 8 bytes each; a longer word is not cached
KEY_BYTES = 8 * KEY_COLUMNS
BYTE_MASKS = np.array([2 ** (8 * byte_count) - 1 for byte_count in range(9)], np.uint64)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio
MAX_SLOT_BITS = 22
TEXT_BYTES_PER_SLOT = 32
MAX_SHORT_INTEGER_LENGTH = 6


@dataclass(frozen=True)
class Words:
    """Word k is `text[starts[k]:ends[k]]`. `text` is padded with spaces, and has no NUL."""

    text: NDArray[np.uint8]
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        text = np.frombuffer(b" " + data + b" " * KEY_BYTES, np.uint8)
        is_space = (text == ord(" ")) | ((text >= ord("\t")) & (text <= ord("\r")))
        edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
        return cls(text, edges[::2], edges[1::2])

    def select_words(self, indices: NDArray[np.intp]) -> Words:
        return Words(self.text, self.starts[indices], self.ends[indices])

    def join_words(self) -> bytes:
        """Return the words, each followed by a space."""
        lengths = self.ends - self.starts + 1
        new_ends = lengths.cumsum()
        shifts = np.repeat(self.ends + 1 - new_ends, lengths)
        joined = self.text[shifts + np.arange(len(shifts))]
        joined[new_ends - 1] = ord(" ")
        return joined.tobytes()

    def parse_numbers(self) -> NDArray[np.float64]:
        """Return the words as numbers. Raises ValueError if one is not a number."""
        first = self.text[self.starts]
        is_negative = first == ord("-")
        digit_starts = self.starts + (is_negative | (first == ord("+")))
        digit_counts = self.ends - digit_starts
        # Most coefficients are short integers, for which this is faster than float().
        is_short_integer = digit_counts <= MAX_SHORT_INTEGER_LENGTH
        values = np.zeros(len(first))
        for offset in range(digit_counts.max(initial=0, where=is_short_integer)):
            digits = self.text[digit_starts + offset] - ord("0")
            is_inside = offset < digit_counts
            is_short_integer &= (digits <= 9) | ~is_inside
            values = np.where(is_inside, 10 * values + digits, values)
        values = np.where(is_negative, -values, values)

        others = np.flatnonzero(~is_short_integer)
        text = self.select_words(others).join_words()
        if b"_" in text:  # float() would accept 1_000
            raise ValueError("a number is followed by a name")
        values[others] = np.fromiter(map(float, text.split()), np.float64, len(others))
        return values

    def count_line_breaks(self) -> NDArray[np.int32]:
        """Return the number of line breaks before each word."""
        next_words = np.searchsorted(self.starts, np.flatnonzero(self.text == ord("\n")))
        word_counts = np.diff(next_words, prepend=0, append=len(self.starts))
        return np.arange(len(word_counts), dtype=np.int32).repeat(word_counts)

    def pack_keys(self) -> NDArray[np.uint64]:
        """Return the first KEY_BYTES of each word, zero-padded; shape (KEY_COLUMNS, words)."""
        windows = np.ndarray(len(self.text) - 7, "<u8", self.text, strides=(1,))
        lengths = self.ends - self.starts
        keys = np.zeros((KEY_COLUMNS, len(lengths)), np.uint64)
        max_length = min(int(lengths.max(initial=0)), KEY_BYTES)
        for column, offset in enumerate(range(0, max_length, 8)):
            keys[column] = windows[self.starts + offset] & BYTE_MASKS[(lengths - offset).clip(0, 8)]
        return keys


class WordCache:
    """A direct-mapped cache from words to integers, in front of a dict.

    A lookup in a dict of a million names waits for several CPU cache misses in turn, which would
    be the largest cost of reading a file. numpy's gather overlaps them.
    """

    def __init__(self, text_length: int) -> None:
        self.slot_bits = min((text_length // TEXT_BYTES_PER_SLOT + 64).bit_length(), MAX_SLOT_BITS)
        self.entries = np.zeros((2**self.slot_bits, KEY_COLUMNS + 1), np.uint64)  # key, value

    def compute_slots(self, keys: NDArray[np.uint64]) -> NDArray[np.intp]:
        hashes = np.zeros(keys.shape[1], np.uint64)
        for column in keys:
            hashes = (hashes ^ (hashes >> 32) ^ column) * HASH_MULTIPLIER
        return (hashes >> (64 - self.slot_bits)).astype(np.intp)

    def get_values(self, words: Words) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        """Return each word's value, and the indices of the misses, whose values are arbitrary."""
        keys = words.pack_keys()
        entries = self.entries.take(self.compute_slots(keys), axis=0)
        is_miss = words.ends - words.starts > KEY_BYTES
        for column, key_column in enumerate(keys):
            is_miss |= entries[:, column] != key_column
        return entries[:, -1].astype(np.int32), np.flatnonzero(is_miss)

    def store_values(self, words: Words, values: NDArray[np.int32]) -> None:
        indices = np.flatnonzero(words.ends - words.starts <= KEY_BYTES)
        keys = words.select_words(indices).pack_keys()
        entries = np.column_stack([*keys, values[indices].astype(np.uint64)])
        # An entry is written as one item, so that it never mixes two words of the same slot.
        item_type = f"V{self.entries.strides[0]}"
        self.entries.view(item_type).put(self.compute_slots(keys), entries.view(item_type))
