//! Tensor maps. The promotion to the second-level cache is a hint, and the class of allocation makes no difference.

use cuda_core::tensor_map::{self, BYTES, Tensor, TensorMap};

use crate::prelude::*;

type Map = Out<[u8; BYTES as usize]>;

/// The type, rank, address, sizes and strides, with which each function starts.
type Head = (u32, u32, u64, In<u64>, In<u64>);

unsafe fn tensor<'a>(
    head: Head,
    steps: In<u32>,
    [interleave, swizzle, promotion, fill]: [u32; 4],
) -> Result<Tensor<'a>> {
    let (data_type, rank, address, sizes, strides) = head;
    let rank = tensor_map::rank(rank)?;
    CUDA_ERROR_INVALID_VALUE
        .unless(promotion <= sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B as u32)?;
    let (sizes, strides, steps) = (sizes.slice(rank)?, strides.slice(rank - 1)?, steps.slice(rank)?);
    Ok(Tensor { data_type, address, sizes, strides, steps, interleave, swizzle, fill })
}

unsafe fn store(place: Map, map: TensorMap) -> Result {
    CUDA_ERROR_INVALID_VALUE.unless(place.addr().is_multiple_of(64))?;
    place.set(map.0)
}

api!(
    fn cuTensorMapEncodeTiled(
        map: Map,
        data_type: u32,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        lengths: In<u32>,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) {
        let tensor = tensor((data_type, rank, address, sizes, strides), steps, [interleave, swizzle, promotion, fill])?;
        store(map, tensor.tiled(lengths.slice(tensor.sizes.len())?)?)
    }

    fn cuTensorMapEncodeIm2col(
        map: Map,
        data_type: u32,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        lower: In<i32>,
        upper: In<i32>,
        channels: u32,
        pixels: u32,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) {
        let tensor = tensor((data_type, rank, address, sizes, strides), steps, [interleave, swizzle, promotion, fill])?;
        let spatial = tensor.sizes.len().saturating_sub(2);
        store(map, tensor.im2col([lower.slice(spatial)?, upper.slice(spatial)?], channels, pixels)?)
    }

    fn cuTensorMapEncodeIm2colWide(
        map: Map,
        data_type: u32,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        lower: i32,
        upper: i32,
        channels: u32,
        pixels: u32,
        steps: In<u32>,
        interleave: u32,
        mode: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) {
        let tensor = tensor((data_type, rank, address, sizes, strides), steps, [interleave, swizzle, promotion, fill])?;
        store(map, tensor.im2col_wide([lower, upper], channels, if flag(mode)? { 128 } else { pixels })?)
    }

    fn cuTensorMapSetAllocationClass(map: Map, class: u32, effective: Out<u32>) {
        const SMALL: u32 = 1;
        const LARGE: u32 = 2;
        effective.set_if_wanted(SMALL);
        CUDA_ERROR_INVALID_VALUE.unless(class <= LARGE)?;
        store(map, TensorMap(map.get()?))
    }

    fn cuTensorMapReplaceAddress(map: Map, address: u64) {
        store(map, TensorMap(map.get()?).with_address(address)?)
    }
);
