//! Tensor maps from the host, against what NVIDIA's driver and an H100 made of the same arguments.

use std::collections::BTreeMap;
use std::mem::transmute;

use crate::*;

const TENSOR_WORDS: usize = 16384;
const TILE_WORDS: usize = 4096;

/// A line of the record. A number that it leaves out is zero.
struct Case<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Case<'a> {
    fn of(line: &'a str) -> Self {
        Self(line.split(' ').map(|field| field.split_once('=').unwrap()).collect())
    }

    fn list<T: std::str::FromStr + Default + Copy>(&self, key: &str) -> [T; 5] {
        let mut numbers = self.0.get(key).into_iter().flat_map(|list| list.split(','));
        [(); 5].map(|()| numbers.next().map_or(T::default(), |number| number.parse().ok().unwrap()))
    }

    fn number(&self, key: &str) -> u32 {
        self.list(key)[0]
    }

    /// For a tensor at address 64.
    #[allow(clippy::missing_transmute_annotations, reason = "each is to the enumeration that the function takes")]
    unsafe fn encode(&self, map: *mut CUtensorMap) -> CUresult {
        let (rank, address) = (self.0["sizes"].split(',').count() as u32, std::ptr::without_provenance_mut(64));
        let [sizes, strides] = ["sizes", "strides"].map(|key| self.list::<u64>(key));
        let [lengths, steps] = ["box", "steps"].map(|key| self.list::<u32>(key));
        let [lower, upper] = ["lower", "upper"].map(|key| self.list::<i32>(key));
        let [ty, interleave, swizzle, fill] = ["type", "interleave", "swizzle", "fill"].map(|key| self.number(key));
        unsafe {
            let (ty, interleave, swizzle, fill) =
                (transmute(ty), transmute(interleave), transmute(swizzle), transmute(fill));
            let (sizes, strides, steps, promotion) =
                (sizes.as_ptr(), strides.as_ptr(), steps.as_ptr(), std::mem::zeroed());
            match (self.0.contains_key("lower"), lower.as_ptr(), upper.as_ptr(), lengths) {
                (true, lower, upper, [channels, pixels, ..]) => cuTensorMapEncodeIm2col(
                    map, ty, rank, address, sizes, strides, lower, upper, channels, pixels, steps, interleave, swizzle,
                    promotion, fill,
                ),
                _ => cuTensorMapEncodeTiled(
                    map,
                    ty,
                    rank,
                    address,
                    sizes,
                    strides,
                    lengths.as_ptr(),
                    steps,
                    interleave,
                    swizzle,
                    promotion,
                    fill,
                ),
            }
        }
    }
}

/// Words whose halves count up from `first`.
fn counting(first: u32, words: usize) -> Vec<u32> {
    (first..).step_by(2).take(words).map(|half| half | (half + 1) << 16).collect()
}

fn digest(words: &[u32]) -> u32 {
    words.iter().fold(0, |sum: u32, word| (sum.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b1))
}

#[test]
fn maps_and_their_copies_are_those_of_an_h100() {
    in_context(|| unsafe {
        let kernel = function(load(concat!(include_str!("tensor_maps.ptx"), "\0")), c"copy");
        let (tensor_words, tile_words) = (counting(1, TENSOR_WORDS), counting(0xa000, TILE_WORDS + 1));
        for line in include_str!("tensor_maps.txt").lines().filter(|line| !line.starts_with('#')) {
            let case = Case::of(line);
            let mut map: CUtensorMap = std::mem::zeroed();
            assert_eq!(case.encode(&mut map) as u32, case.number("error"), "{line}");
            if !case.0.contains_key("digest") {
                continue;
            }
            let (tensor, tile) = (upload(&tensor_words), upload(&tile_words));
            assert_eq!(cuTensorMapReplaceAddress(&mut map, (tensor + 8) as *mut c_void), CUDA_ERROR_INVALID_VALUE);
            ok(cuTensorMapReplaceAddress(&mut map, tensor as *mut c_void));
            let numbers = ["copy", "at", "bytes"].map(|key| case.number(key) as i32);
            let words = [&numbers[..], &case.list("start"), &case.list("offsets")].concat();
            let mut parameters = [address_of(&map), address_of(&tile), address_of(&words[0])];
            ok(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 16392, DEFAULT, parameters.as_mut_ptr(), null_mut()));

            let [after @ .., has_come] = download::<{ TILE_WORDS + 1 }>(tile);
            let found =
                if case.number("bytes") > 0 { digest(&after) } else { digest(&download::<TENSOR_WORDS>(tensor)) };
            assert_eq!((found, has_come), (case.number("digest"), 1), "{line}");
            [tensor, tile].into_iter().for_each(|address| ok(cuMemFree_v2(address)));
        }
    });
}

#[test]
fn later_capabilities_have_packed_types_atoms_and_wide_im2col() {
    use {CUtensorMapDataType::*, CUtensorMapSwizzle::*, ptx::tensor_map as field};
    harness::with_libcuda(|_| unsafe {
        std::env::set_var("PTX2SPV_CAPABILITY", "12.0");
        ok(cuInit(0));
        new_context();
        let mut map: CUtensorMap = std::mem::zeroed();
        let byte = |map: CUtensorMap, at: u32| transmute::<CUtensorMap, [u8; 128]>(map)[at as usize];
        for (line, result) in [
            ("type=13 sizes=63,2 strides=32 box=32,2", CUDA_ERROR_INVALID_VALUE),
            ("type=13 sizes=64,2 strides=32 box=16,2", CUDA_ERROR_INVALID_VALUE),
            ("type=13 sizes=64,2 strides=32 box=64,2 swizzle=1", CUDA_SUCCESS),
            ("type=14 sizes=128,2 strides=64 box=64,2", CUDA_ERROR_INVALID_VALUE),
            ("type=14 sizes=128,2 strides=80 box=128,2", CUDA_ERROR_INVALID_VALUE),
            ("type=14 sizes=128,2 strides=64 box=128,2 swizzle=6", CUDA_ERROR_INVALID_VALUE),
            ("type=15 sizes=128,2 strides=96 box=128,2 swizzle=6", CUDA_SUCCESS),
        ] {
            assert_eq!(Case::of(&format!("{line} steps=1,1")).encode(&mut map), result, "{line}");
        }
        assert_eq!([field::ELEMENT, field::SWIZZLE, field::ATOMICITY].map(|at| byte(map, at)), [15, 3, 3]);

        let mut encode_wide = |swizzle| {
            let (ty, address) = (CU_TENSOR_MAP_DATA_TYPE_FLOAT16, std::ptr::without_provenance_mut(64));
            let (sizes, strides, steps) = ([32, 9, 7, 2], [64, 576, 4032], [1; 4]);
            let (sizes, strides, steps) = (sizes.as_ptr(), strides.as_ptr(), steps.as_ptr());
            let (interleave, mode, promotion, fill) = std::mem::zeroed();
            cuTensorMapEncodeIm2colWide(
                &mut map, ty, 4, address, sizes, strides, 1, 200, 32, 20, steps, interleave, mode, swizzle, promotion,
                fill,
            )
        };
        assert_eq!(encode_wide(CU_TENSOR_MAP_SWIZZLE_NONE), CUDA_ERROR_INVALID_VALUE);
        ok(encode_wide(CU_TENSOR_MAP_SWIZZLE_64B));
        assert_eq!([field::LOWER_CORNER, field::UPPER_CORNER, field::BOX + 2].map(|at| byte(map, at)), [1, 200, 20]);
    });
}
