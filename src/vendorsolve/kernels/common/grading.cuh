// When a matrix counts as graded: if fewer lines than it has values are within so many octaves of the largest. A
// Hermitian matrix's sizes are squares. It is C as well as C++: the cpu backend includes it.
#pragma once

#define graded_octaves(is_hermitian) ((is_hermitian) ? 4 : 3)  // its lines are sorted
#define steep_octaves(is_hermitian) ((is_hermitian) ? 9 : 5)   // its values are found again. Zero lines count as near
