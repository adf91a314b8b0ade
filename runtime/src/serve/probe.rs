//! Joins checks into one kernel, runs it and judges its results. This happens in a worker.
//!
//! Each thread has a record for each check: three operands and the result, of 64 bits each. One more record comes
//! last, whose result shows that the kernel ran.

use std::fmt::Write;

use ptx::Target;

use crate::probe::checks::{self, Check, Sample, THREADS};
use crate::{Claim, Code, Context, Launch, Result};

const RECORD_BYTES: usize = 32;
const ROW_BYTES: usize = RECORD_BYTES * THREADS as usize;
const SIGN_OF_LIFE: u64 = 0x600D_F00D;
const BLOCK: [u32; 3] = [THREADS, 1, 1];

/// The claims among `probed` that fail, or nothing if the kernel has no effect.
pub(super) fn run(context: &Context, probed: &[Claim]) -> Result<Option<Vec<Claim>>> {
    let target = context.device().info().target;
    let checks = checks::of(target, probed);
    let translation = translate(&checks, target)?;
    // The emulation of warps would pass in the device's place.
    let is_emulated = translation.manifest.kernels.iter().any(|kernel| kernel.strategy.emulates_warps());
    let kernel = context.load_code(Code::Spirv(translation.spirv_bytes()), translation.manifest)?.kernel("probe")?;
    let stream = context.stream()?;
    let (records, words) = (stream.upload(&records(&checks))?, context.zeroed(8 * checks.len() as u64 + 8)?);
    // SAFETY: A probe's kernel touches only its buffers.
    unsafe { stream.launch(&kernel, &Launch::new([1; 3], BLOCK), &[records.as_argument(), words.as_argument()]) }?;
    Ok(judge(&checks, &stream.download(&records)?).map(|failed| if is_emulated { probed.to_vec() } else { failed }))
}

fn translate(checks: &[&Check], target: Target) -> Result<ptx::Translation> {
    let options = ptx::Options { target, block: Some(BLOCK), ..ptx::Options::default() };
    Ok(ptx::translate(ptx::Source::new("probe.ptx", text(checks).into_bytes()), &options)?.complete()?)
}

fn text(checks: &[&Check]) -> String {
    let mut text = format!(
        ".version 8.0
        .target sm_80
        .address_size 64
        .entry probe(.param .u64 records, .param .u64 words) {{
            .shared .align 8 .b64 cells[{cells}];
            .reg .b64 record, word, a, b, c, d;
            .reg .b32 thread, cell, x, y, z, w;
            .reg .pred p;
            mov.u32 thread, %tid.x;
            mov.u32 cell, cells;
            ld.param.u64 word, [words];
            ld.param.u64 record, [records];
            mad.wide.u32 record, thread, {RECORD_BYTES}, record;
        ",
        cells = checks.len() + 1
    );
    for check in checks {
        let store = if check.narrow { "st.global.b32 [record+24], w" } else { "st.global.b64 [record+24], d" };
        _ = writeln!(
            text,
            "ld.global.b64 a, [record]; ld.global.b64 b, [record+8]; ld.global.b64 c, [record+16];
            cvt.u32.u64 x, a; cvt.u32.u64 y, b; cvt.u32.u64 z, c;
            {{ {} }}
            {store};
            add.u64 record, record, {ROW_BYTES}; add.u64 word, word, 8; add.u32 cell, cell, 8;",
            check.code
        );
    }
    text + &format!("st.global.b64 [record+24], {SIGN_OF_LIFE}; }}")
}

fn records(checks: &[&Check]) -> Vec<u8> {
    let operands = checks.iter().flat_map(|check| (0..THREADS).map(check.operands));
    let mut bytes = Vec::from_iter(operands.flat_map(|[a, b, c]| [a, b, c, 0]).flat_map(u64::to_le_bytes));
    bytes.resize(bytes.len() + ROW_BYTES, 0);
    bytes
}

fn judge(checks: &[&Check], records: &[u8]) -> Option<Vec<Claim>> {
    let results =
        |row: &[u8]| Vec::from_iter(row.as_chunks().0.iter().skip(3).step_by(4).copied().map(u64::from_le_bytes));
    let (rows, last) = records.split_at(checks.len() * ROW_BYTES);
    if !results(last).contains(&SIGN_OF_LIFE) {
        return None;
    }
    let mut failed = Vec::new();
    for (check, row) in checks.iter().zip(rows.chunks(ROW_BYTES)) {
        let sample = |(thread, result)| Sample { thread, operands: (check.operands)(thread), result };
        if let Some(wrong) = (0..THREADS).zip(results(row)).map(sample).find(|sample| !(check.accepts)(sample)) {
            let code = check.code.trim().lines().next().unwrap_or_default();
            eprintln!("{} fails on `{code}`: {wrong:x?}", check.claim);
            failed.push(check.claim);
        }
    }
    failed.dedup();
    Some(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_results_count_only_if_the_kernel_has_run() {
        let checks = checks::of(Target::PORTABLE, &[Claim::Has(ptx::Capabilities::FLOAT64)]);
        let mut untouched = records(&checks);
        assert_eq!(judge(&checks, &untouched), None);
        *untouched.last_chunk_mut().unwrap() = SIGN_OF_LIFE.to_le_bytes();
        assert_eq!(judge(&checks, &untouched), Some(vec![checks[0].claim]));
    }

    #[test]
    fn no_probe_of_a_named_target_is_emulated() {
        for (name, target) in Target::NAMED {
            let (alone, together): (Vec<_>, _) =
                checks::probed(target).into_iter().partition(|claim| checks::SOLITARY.contains(claim));
            for group in alone.chunks(1).chain([&together[..]]) {
                let translation = translate(&checks::of(target, group), target).unwrap();
                let kernel = &translation.manifest.kernels[0];
                assert!(!kernel.strategy.emulates_warps(), "{group:?} on {name}: {}", kernel.strategy_reason);
            }
        }
    }
}
