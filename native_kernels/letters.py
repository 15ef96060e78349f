"""Sequences, from the rows of a table to attributes."""

import numpy as np

from native_kernels.runtime.jit import kernel


@kernel
def code_letters(letter_codes: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """[row, position] letters to [position, row] codes, a block at a time so that both stay in the cache."""
    rows, length = letters.shape
    codes = np.empty((length, rows), np.uint8)
    for start in range(0, rows, 256):
        block = letters[start : start + 256]
        for position in range(length):
            column = codes[position, start : start + 256]
            for row in range(len(block)):
                column[row] = letter_codes[block[row, position]]
    return codes
