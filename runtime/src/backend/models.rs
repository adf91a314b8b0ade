//! What is known of vendors and their models, whichever interface reaches them.

use ptx::{Capabilities, Target};

/// PCI vendor numbers.
pub const INTEL: u32 = 0x8086;
pub const AMD: u32 = 0x1002;

/// Whether the Intel GPU with this PCI device number is of the Arc A series. Those have no f64, and are the only ones
/// whose compiler emulates it when a build option asks.
pub fn emulates_float64(model: u32) -> bool {
    model >> 8 == 0x56
}

/// CUDA's own limits, which translated code may assume.
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The best target for a driver whose behaviour is known, cut down to the features that the device reports.
pub fn derive_target(known: Target, reported: Capabilities) -> Target {
    let reportable = Capabilities::FLOAT64
        | Capabilities::INT64_ATOMICS
        | Capabilities::FLOAT16_CONVERSIONS
        | Capabilities::FLOAT16_ARITHMETIC
        | Capabilities::BYTE_DOT_PRODUCTS
        | Capabilities::F64_ATOMIC_ADD
        | Capabilities::F32_SUBNORMALS
        | Capabilities::SUBGROUPS_32;
    // Only the word on subnormals holds everywhere: some drivers claim f16 and 32-wide subgroups, and get them wrong.
    let target = known.without(reportable - reported);
    if reported.contains(Capabilities::F32_SUBNORMALS) {
        target.with(Capabilities::F32_SUBNORMALS).without(Capabilities::FLUSHES_F32_SUBNORMALS)
    } else {
        target
    }
}

/// The target for an Intel GPU. `independent_subgroups` is the driver's word, which only OpenCL gives.
pub fn intel_gpu(subgroup_sizes: &[u32], independent_subgroups: Option<bool>) -> Target {
    // Ponte Vecchio, Xe2 and later have no subgroups of 8. Earlier ones do 64-bit atomics on shared memory under a
    // lock, which those of 32 bits ignore.
    let is_wide = subgroup_sizes.contains(&16) && !subgroup_sizes.contains(&8);
    // A few of the later ones have no matrix units, which their probes show.
    let mut target = if is_wide { Target::INTEL_XE2 } else { Target::INTEL_GPU };
    target.capabilities.set(Capabilities::INDEPENDENT_SUBGROUPS, independent_subgroups.unwrap_or(is_wide));
    target
}

/// The target for an AMD GPU under Mesa, whose name has the chip in it: `… (radeonsi, navi31, ACO, …)`.
pub fn amd_gpu(name: &str, subgroup_sizes: &[u32], independent_subgroups: bool, forces_fma: bool) -> Target {
    const VEGA_TO_RDNA_1: [&str; 12] = [
        "vega10", "vega12", "vega20", "raven", "raven2", "renoir", "mi100", "mi200", "navi10", "navi12", "navi14",
        "gfx1013",
    ];
    const FROM_RDNA_3: [&str; 5] = ["navi3", "navi4", "phoenix", "gfx11", "gfx12"];
    let words = || name.split([' ', ',', '(', ')']);
    // Elsewhere, f32 fma is a routine that loses the sign of a zero. Subgroups of 32 came with RDNA 1.
    let has_fma = match words().any(|word| VEGA_TO_RDNA_1.contains(&word)) {
        true => forces_fma,
        false => subgroup_sizes.contains(&32),
    };
    let mut target = Target::AMD_GPU;
    target.capabilities.set(Capabilities::SUBGROUPS_32, subgroup_sizes.contains(&32));
    target.capabilities.set(Capabilities::SOUND_FLOATS, has_fma);
    // Mesa lists no float atomics, and its compiler ends the process on one that the chip lacks.
    let adds_floats = words().any(|word| FROM_RDNA_3.iter().any(|family| word.starts_with(family)));
    target.capabilities.set(Capabilities::F32_ATOMIC_ADD, adds_floats);
    target.capabilities.set(Capabilities::INDEPENDENT_SUBGROUPS, independent_subgroups);
    target
}

#[cfg(test)]
mod tests {
    use ptx::Quirks;

    use super::*;

    #[test]
    fn only_intel_gpus_without_narrow_subgroups_mix_atomics_and_let_subgroups_wait() {
        let has = |sizes, reported| {
            let target = intel_gpu(sizes, reported);
            [!target.suffers(Quirks::MIXED_SHARED_ATOMICS), target.has(Capabilities::INDEPENDENT_SUBGROUPS)]
        };
        assert_eq!(has(&[8, 16, 32], None), [false, false]);
        assert_eq!(has(&[8, 16, 32], Some(true)), [false, true]);
        assert_eq!(has(&[16, 32], None), [true, true]);
        assert_eq!(has(&[16, 32], Some(false)), [true, false]);
        assert_eq!(has(&[], None), [false, false]);
    }

    #[test]
    fn amd_gpus_before_rdna_have_no_subgroups_of_32() {
        assert!(!amd_gpu("(radeonsi, vega10)", &[64], false, false).has(Capabilities::SUBGROUPS_32));
        assert!(amd_gpu("(radeonsi, navi10)", &[64, 32], false, false).has(Capabilities::SUBGROUPS_32));
    }

    #[test]
    fn amd_gpus_before_rdna_2_have_fma_only_when_it_is_forced() {
        let has_fma = |chip, sizes: &[u32]| {
            let name = format!("AMD Radeon RX Vega (radeonsi, {chip}, ACO, DRM 3.54)");
            [false, true].map(|forced| amd_gpu(&name, sizes, false, forced).has(Capabilities::SOUND_FLOATS))
        };
        assert_eq!(has_fma("polaris10", &[64]), [false, false]);
        assert_eq!(has_fma("vegam", &[64]), [false, false]);
        assert_eq!(has_fma("vega10", &[64]), [false, true]);
        assert_eq!(has_fma("navi10", &[64, 32]), [false, true]);
        assert_eq!(has_fma("navi21", &[64, 32]), [true, true]);
        assert_eq!(has_fma("gfx1201", &[64, 32]), [true, true]);
    }

    #[test]
    fn amd_gpus_add_floats_in_global_memory_from_rdna_3_on() {
        let adds = |chip| amd_gpu(&format!("(radeonsi, {chip}, ACO)"), &[64, 32], false, false);
        let chips = ["navi21", "gfx1013", "navi31", "gfx1151", "gfx1201"];
        assert_eq!(chips.map(|chip| adds(chip).has(Capabilities::F32_ATOMIC_ADD)), [false, false, true, true, true]);
    }

    #[test]
    fn an_unknown_driver_is_not_trusted_with_subgroups() {
        let target = derive_target(Target::PORTABLE, Capabilities::all());
        assert_eq!(target, Target::PORTABLE.with(Capabilities::F32_SUBNORMALS));
    }

    #[test]
    fn a_known_driver_loses_what_its_device_lacks() {
        let target = derive_target(Target::INTEL_GPU, Capabilities::all() - Capabilities::FLOAT64);
        assert_eq!(target, Target::INTEL_GPU.without(Capabilities::FLOAT64));
    }
}
