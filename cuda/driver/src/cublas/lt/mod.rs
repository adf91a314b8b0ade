//! cuBLASLt: a product that descriptors define. Its handle has no state, and one of cuBLAS serves as well.

mod algorithm;
mod attributes;
mod descriptor;
mod matmul;
