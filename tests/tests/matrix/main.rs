//! The matrix instructions and asynchronous copies on devices, against arithmetic on the host.

mod copies;
mod mma;
mod numbers;
mod probe;
mod programs;
mod shape;
mod wmma;

use std::collections::BTreeSet;

use fastrand::Rng;
use ptx::Capabilities;
use ptx_parser::{Architecture, Form, Opcode, Version};
use runtime::{Claim, Config, Device, Probes};

use crate::probe::Way;
use crate::programs::Kind;

/// The variants of a form that `sm_90` has.
fn opcodes(name: &str) -> Vec<Opcode> {
    let sm_90 = Architecture { sm: 90, ..Architecture::default() };
    let mut all = Form::all().iter().find(|form| form.name == name).unwrap().opcodes();
    all.retain(|opcode| opcode.requirements().all(|needed| needed.is_met(Version::LATEST, sm_90)));
    all
}

/// Enough variants to have each shape with each type of element, and each other modifier at least once.
fn sample(mut opcodes: Vec<Opcode>) -> Vec<Opcode> {
    Rng::with_seed(1).shuffle(&mut opcodes);
    let mut seen = BTreeSet::new();
    opcodes.retain(|opcode| {
        let before = seen.len();
        seen.insert((opcode.modifier("shape"), opcode.modifier("a_type").or(opcode.modifier("ty"))));
        seen.extend(opcode.form().slots.iter().map(|slot| (Some(slot.name), opcode.modifier(slot.name))));
        seen.len() > before
    });
    opcodes
}

fn wmma_opcodes() -> Vec<Opcode> {
    [opcodes("WmmaMmaHalf"), opcodes("WmmaMma")].concat()
}

#[test]
fn dense_products() {
    probe::check("mma", sample(opcodes("Mma")), mma::product);
}

#[test]
fn sparse_products() {
    probe::check("mma.sp", sample(opcodes("MmaSparse")), mma::product);
}

#[test]
fn wmma_products() {
    probe::check("wmma", sample(wmma_opcodes()), wmma::product);
}

/// The variants whose factors matrix units take.
fn for_units(mut opcodes: Vec<Opcode>) -> Vec<Opcode> {
    opcodes
        .retain(|opcode| opcode.modifier("a_type").is_none_or(|ty| ["f16", "bf16", "tf32", "s8", "u8"].contains(&ty)));
    opcodes
}

#[test]
fn dense_products_on_matrix_units() {
    probe::check_in(Way::Units, sample(for_units(opcodes("Mma"))), mma::product);
}

#[test]
#[ignore = "they are cut into the products above, and take long to compile"]
fn wmma_products_on_matrix_units() {
    probe::check_in(Way::Units, sample(for_units(wmma_opcodes())), wmma::product);
}

#[test]
fn dense_products_on_a_stage() {
    let mut opcodes = sample(opcodes("Mma"));
    opcodes.sort_by_key(|opcode| opcode.modifier("a_type"));
    opcodes.retain(|opcode| opcode.modifier("shape") != Some("m8n8k4") && opcode.modifier("a_type") != Some("f64"));
    opcodes.dedup_by_key(|opcode| opcode.modifier("a_type"));
    probe::check_in(Way::Staged, opcodes, mma::product);
}

#[test]
fn halves_of_every_size_are_widened_and_rounded() {
    probe::check_in(Way::Own, vec![(); 4], mma::extreme_halves);
}

#[test]
fn programs_in_batches() {
    let cases = vec![(Kind::S8, 40, 0), (Kind::S8, 12, 2), (Kind::F16Sums, 4, 1)];
    probe::check_in(Way::Own, cases, programs::program);
}

#[test]
fn programs_on_a_stage() {
    probe::check_in(Way::Staged, vec![(Kind::S8, 16, 1)], programs::program);
}

#[test]
fn programs_on_matrix_units() {
    let cases = [Kind::S8, Kind::F16, Kind::F16Sums, Kind::Tf32].map(|kind| (kind, 6, 2));
    probe::check_in(Way::Units, cases.into(), programs::program);
}

#[test]
fn a_launch_may_take_nearly_all_shared_memory() {
    probe::check_in(Way::Crowded, vec![(Kind::S8, 5, 0)], programs::program);
}

#[test]
#[ignore = "drivers take minutes to compile them all"]
fn many_programs_on_matrix_units() {
    let cases = [Kind::S8, Kind::F16, Kind::F16Sums, Kind::Tf32].map(|kind| (kind, 14, 2)).repeat(4);
    probe::check_in(Way::Units, cases, programs::program);
}

#[test]
fn matrix_units_are_used_only_once_their_probe_has_passed() {
    harness::on_device(harness::Device::Intel, || {
        let units = [Capabilities::MATRIX_UNITS, Capabilities::MATRIX_UNITS_FOR_BF16];
        let device = Device::select(None).unwrap();
        let real = device.info().target.with(units[0] | units[1]);
        let probes = device.probe(real.with(probe::SIMULATED_UNITS), &Config { log: true, ..Config::default() });
        let Probes::Done { passed, .. } = &probes else { panic!("{probes:?}") };
        assert!(units.iter().all(|&unit| passed.contains(&Claim::Has(unit))), "{probes:?}");
        assert_eq!(probes.correct(real), real);
        assert_eq!(Probes::Skipped.correct(real), device.info().target);
        assert_eq!(device.probe(real, &Config::default()).correct(real), device.info().target);
    });
}

#[test]
#[ignore = "drivers take minutes to compile them all"]
fn every_dense_product() {
    probe::check("mma", opcodes("Mma"), mma::product);
}

#[test]
#[ignore = "drivers take minutes to compile them all"]
fn every_sparse_product() {
    probe::check("mma.sp", opcodes("MmaSparse"), mma::product);
}

#[test]
#[ignore = "drivers take minutes to compile them all"]
fn every_wmma_product() {
    probe::check("wmma", wmma_opcodes(), wmma::product);
}

#[test]
fn wmma_accumulators_have_one_layout_in_every_type() {
    let mut loads = opcodes("WmmaLoad");
    loads.retain(|load| load.modifier("matrix") == Some("c") && load.modifier("space").is_none());
    probe::check("wmma.load", sample(loads), wmma::accumulator);
}

#[test]
fn tiles_move_between_registers_and_shared_memory() {
    let mut moves = ["Ldmatrix", "Stmatrix", "Movmatrix"].map(opcodes).concat();
    moves.retain(|opcode| opcode.modifier("space") != Some("shared::cta"));
    probe::check("ldmatrix", moves, copies::tiles);
}

#[test]
fn asynchronous_copies_fill_with_zeros() {
    let sizes = [4, 8, 16].into_iter().flat_map(|size| copies::Limit::ALL.map(|limit| (size, limit)));
    probe::check("cp.async", sizes.collect(), copies::asynchronous);
}

fn random_bytes(count: usize, random: &mut Rng) -> Vec<u8> {
    (0..count).map(|_| random.u8(..)).collect()
}
