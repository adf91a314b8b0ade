//! The attributes of each kind of descriptor, and the functions that make, change and read descriptors.

use blas::lt_sys::*;

use super::descriptor::{Attribute, Descriptor, Kind};
use crate::cublas::prelude::*;

pub type Layout = Descriptor<cublasLtMatrixLayoutAttribute_t>;
pub type Matmul = Descriptor<cublasLtMatmulDescAttributes_t>;
pub type Preference = Descriptor<cublasLtMatmulPreferenceAttributes_t>;
pub type Algorithm = Descriptor<cublasLtMatmulAlgoConfigAttributes_t>;

/// Each attribute has its type, and its default unless that is zero. Those of the second list are unimplemented.
macro_rules! kind {
    ($kind:ty, $tag:literal, $({ $($name:ident: $ty:ty $(= $default:expr)?,)* } $is_unimplemented:literal)*) => {
        impl Kind for $kind {
            const TAG: [u8; 4] = *$tag;
            const ATTRIBUTES: &[Attribute] = &[$($(Attribute {
                number: Self::$name as u32,
                name: stringify!($name),
                bytes: size_of::<$ty>(),
                default: 0 $(+ $default as i64)?,
                is_unimplemented: $is_unimplemented,
            },)*)*];

            fn number(self) -> u32 {
                self as u32
            }
        }
    };
    ($kind:ty, $tag:literal, $accepted:tt, unimplemented $unimplemented:tt) => {
        kind!($kind, $tag, $accepted false $unimplemented true);
    };
}

// CUDA 12 has no room for the attributes of grouped matrices.
kind!(cublasLtMatrixLayoutAttribute_t, b"Lay.", {
    CUBLASLT_MATRIX_LAYOUT_TYPE: u32,
    CUBLASLT_MATRIX_LAYOUT_ORDER: i32,
    CUBLASLT_MATRIX_LAYOUT_ROWS: u64,
    CUBLASLT_MATRIX_LAYOUT_COLS: u64,
    CUBLASLT_MATRIX_LAYOUT_LD: i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: i32 = 1,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE: u32,
}, unimplemented {
    CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: i64,
});

kind!(cublasLtMatmulDescAttributes_t, b"Mul.", {
    CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: i32,
    CUBLASLT_MATMUL_DESC_SCALE_TYPE: i32,
    CUBLASLT_MATMUL_DESC_POINTER_MODE: i32,
    CUBLASLT_MATMUL_DESC_TRANSA: i32,
    CUBLASLT_MATMUL_DESC_TRANSB: i32,
    CUBLASLT_MATMUL_DESC_EPILOGUE: u32 = cublasLtEpilogue_t::CUBLASLT_EPILOGUE_DEFAULT,
    CUBLASLT_MATMUL_DESC_BIAS_POINTER: u64,
    CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: i64,
    CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: i32 = -1,
    // These are hints, or count only in modes that are refused.
    CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: i32,
    CUBLASLT_MATMUL_DESC_FAST_ACCUM: i8,
    CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR: u64,
    CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE: i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER: u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD: i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE: i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE: i32 = -1,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER: u64,
}, unimplemented {
    CUBLASLT_MATMUL_DESC_TRANSC: i32,
    CUBLASLT_MATMUL_DESC_FILL_MODE: i32 = blas::sys::cublasFillMode_t::CUBLAS_FILL_MODE_FULL,
    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER: u64,
    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER: u64,
    CUBLASLT_MATMUL_DESC_A_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_B_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_C_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_D_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE: i32,
    CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE: i64,
    CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE: i64,
});

// The one algorithm needs no workspace and no alignment, so it meets every preference.
kind!(cublasLtMatmulPreferenceAttributes_t, b"Pre.", {
    CUBLASLT_MATMUL_PREF_SEARCH_MODE: u32,
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: u64,
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: u32 = cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_MASK,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: u32 = 256,
    CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: f32,
    CUBLASLT_MATMUL_PREF_IMPL_MASK: u64 = -1,
}, unimplemented {});

// These only tune NVIDIA's kernels.
kind!(cublasLtMatmulAlgoConfigAttributes_t, b"Alg.", {
    CUBLASLT_ALGO_CONFIG_ID: i32,
    CUBLASLT_ALGO_CONFIG_TILE_ID: u32,
    CUBLASLT_ALGO_CONFIG_SPLITK_NUM: i32 = 1,
    CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME: u32,
    CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING: u32,
    CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION: u32,
    CUBLASLT_ALGO_CONFIG_STAGES_ID: u32,
    CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID: u16,
    CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID: u16,
}, unimplemented {});

macro_rules! accessors {
    ($($kind:ty: $set:ident $get:ident $($destroy:ident)?;)*) => {$(
        api!(
            fn $set(descriptor: $kind, attribute: u32, value: In<u8>, len: usize) {
                descriptor.write(attribute, value, len)
            }

            fn $get(descriptor: $kind, attribute: u32, value: Out<u8>, room: usize, written: Out<usize>) {
                descriptor.read(attribute, value, room, written)
            }

            $(fn $destroy(descriptor: $kind) {
                descriptor.destroy()
            })?
        );
    )*};
}

accessors! {
    Layout: cublasLtMatrixLayoutSetAttribute cublasLtMatrixLayoutGetAttribute cublasLtMatrixLayoutDestroy;
    Matmul: cublasLtMatmulDescSetAttribute cublasLtMatmulDescGetAttribute cublasLtMatmulDescDestroy;
    Preference: cublasLtMatmulPreferenceSetAttribute cublasLtMatmulPreferenceGetAttribute
        cublasLtMatmulPreferenceDestroy;
    Algorithm: cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoConfigGetAttribute;
}

api!(
    fn cublasLtMatrixLayoutInit_internal(layout: Layout, room: usize, ty: DataType, rows: i64, columns: i64, ld: i64) {
        use cublasLtMatrixLayoutAttribute_t::*;
        let values = [
            (CUBLASLT_MATRIX_LAYOUT_TYPE, ty.into()),
            (CUBLASLT_MATRIX_LAYOUT_ROWS, rows),
            (CUBLASLT_MATRIX_LAYOUT_COLS, columns),
            (CUBLASLT_MATRIX_LAYOUT_LD, ld),
        ];
        layout.initialize(room, &values)
    }

    fn cublasLtMatrixLayoutCreate(layout: Out<Layout>, ty: DataType, rows: i64, columns: i64, ld: i64) {
        let initialize = |new, room| cublasLtMatrixLayoutInit_internal(new, room, ty, rows, columns, ld);
        Layout::create::<cublasLtMatrixLayoutOpaque_t>(layout, initialize)
    }

    fn cublasLtMatmulDescInit_internal(matmul: Matmul, room: usize, compute: ComputeType, scale: DataType) {
        use cublasLtMatmulDescAttributes_t::*;
        let values =
            [(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute.into()), (CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale.into())];
        matmul.initialize(room, &values)
    }

    fn cublasLtMatmulDescCreate(matmul: Out<Matmul>, compute: ComputeType, scale: DataType) {
        let initialize = |new, room| cublasLtMatmulDescInit_internal(new, room, compute, scale);
        Matmul::create::<cublasLtMatmulDescOpaque_t>(matmul, initialize)
    }

    fn cublasLtMatmulPreferenceInit_internal(preference: Preference, room: usize) {
        preference.initialize(room, &[])
    }

    fn cublasLtMatmulPreferenceCreate(preference: Out<Preference>) {
        Preference::create::<cublasLtMatmulPreferenceOpaque_t>(preference, |new, room| new.initialize(room, &[]))
    }
);
