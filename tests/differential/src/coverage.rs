//! Which forms of the instruction table are translated and tested, and the page that shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use harness::coverage::{LISTS, forms_in};
use ptx_parser::{Architecture, Form, Opcode, Version};

use crate::instructions::{self, opcodes};
use crate::programs::{Kind, ORDINARY_RUN, Program};

/// How many opcodes of a form are tried at least, if it has that many.
const SAMPLE: usize = 100;

const COLUMNS: [&[&str]; 2] = [&["sm_89"], &["sm_90a", "sm_120a"]];

const INTRODUCTION: &str = "# Instruction coverage

Every instruction here is parsed and type checked. The tables show whether it is also translated, and which tests run it
on a device. A kernel that uses something untranslated is refused by line, and the module's other kernels stay usable.

The columns say which of an instruction's variants are translated: those that sm_89 or an older architecture has, those
that sm_90a or sm_120a adds, and those that only others have, such as sm_100a and sm_107a. A dash means that it has none
there. Each form is tried with every pair of its modifiers, for the `portable` target. [Testing](testing.md) describes
the tests, and how this page is generated.

`multimem` and `fabric` need several of NVIDIA's GPUs, and `cvta.u32` generic addresses of 32 bits.
";

/// What is known of one form.
pub struct Entry {
    /// The form.
    pub form: &'static Form,
    /// Some of its opcodes, and whether each is translated.
    opcodes: Vec<(Opcode, bool)>,
    /// The kinds of test that run it.
    tests: BTreeSet<String>,
}

impl Entry {
    /// Whether it is translated although no test runs it.
    pub fn lacks_tests(&self) -> bool {
        self.tests.is_empty() && self.opcodes.iter().any(|&(_, translated)| translated)
    }
}

/// An entry for each form of the table.
pub fn survey() -> Vec<Entry> {
    let suites = suites();
    let entry = |form: &'static Form| {
        let sample = opcodes::sample(form.opcodes(), SAMPLE, &mut Rng::with_seed(0));
        let opcodes: Vec<_> = sample.iter().copied().zip(opcodes::translated(&sample)).collect();
        let translated = || opcodes.iter().filter_map(|&(opcode, translated)| translated.then_some(opcode));
        let tests = match translated().any(instructions::can_probe) {
            true => BTreeSet::from(["instructions".to_owned()]),
            false => {
                suites.iter().filter(|(_, forms)| forms.contains(form.name)).map(|(name, _)| name.clone()).collect()
            }
        };
        Entry { form, tests: if translated().next().is_some() { tests } else { BTreeSet::new() }, opcodes }
    };
    Form::all().iter().map(entry).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The forms that each of the other kinds of test runs.
fn suites() -> BTreeMap<String, BTreeSet<String>> {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let forms = |modules: Vec<String>| modules.iter().flat_map(|ptx| forms_in(ptx)).map(str::to_owned).collect();
    let files = entries(&harness::repository().join("tests/cases")).flat_map(|group| entries(&group));
    let files =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "ptx")).map(|path| read(&path));
    let programs =
        ORDINARY_RUN.flat_map(|seed| [Kind::Threads, Kind::Warps].map(|kind| Program::new(kind, seed).case().ptx));
    let mut suites = BTreeMap::from([
        ("files".to_owned(), forms(files.filter(|ptx| !ptx.contains("// fails 1:")).collect())),
        ("programs".to_owned(), forms(programs.collect())),
    ]);
    for list in entries(&harness::repository().join(LISTS)) {
        let name = list.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        suites.insert(name, read(&list).lines().map(str::to_owned).collect());
    }
    suites
}

/// The text of `docs/coverage.md`.
pub fn page(entries: &[Entry]) -> String {
    let mut page = INTRODUCTION.to_owned();
    for family in entries.chunk_by(|a, b| a.form.family == b.form.family) {
        let (initial, rest) = family[0].form.family.split_at(1);
        page += &format!("\n## {}{}\n\n", initial.to_uppercase(), rest.replace('_', " "));
        page += "| Instruction | Up to sm_89 | sm_90 and sm_120 | Others | Tested by |\n|---|---|---|---|---|\n";
        for mnemonic in family.iter().map(|entry| entry.form.mnemonic).collect::<BTreeSet<_>>() {
            let own = || family.iter().filter(|entry| entry.form.mnemonic == mnemonic);
            let accepted = own().flat_map(|entry| &entry.opcodes).filter(|(_, translated)| *translated);
            let known: BTreeSet<&str> = accepted.flat_map(|(opcode, _)| opcode.modifiers()).collect();
            let tests: BTreeSet<&str> = own().flat_map(|entry| &entry.tests).map(String::as_str).collect();
            let verdicts = (0..=COLUMNS.len()).map(|nth| {
                let opcodes = own().flat_map(|entry| &entry.opcodes).filter(|(opcode, _)| column(opcode) == nth);
                verdict(&Vec::from_iter(opcodes), &known)
            });
            let (verdicts, tests) = (Vec::from_iter(verdicts).join(" | "), Vec::from_iter(tests).join(", "));
            page += &format!("| `{mnemonic}` | {verdicts} | {tests} |\n");
        }
    }
    page
}

/// The first of the [`COLUMNS`] with an architecture that has the opcode, or the one after them.
fn column(opcode: &Opcode) -> usize {
    let has = |name: &&str| {
        let architecture = Architecture::from_name(name).unwrap_or_default();
        opcode.requirements().all(|needed| needed.removed || needed.is_met(Version::LATEST, architecture))
    };
    COLUMNS.iter().take_while(|names| !names.iter().any(has)).count()
}

/// Names the modifiers that are never translated, as far as those account for the refusals. `known` are the others.
fn verdict(opcodes: &[&(Opcode, bool)], known: &BTreeSet<&str>) -> String {
    let with = |wanted: bool| opcodes.iter().filter(move |entry| entry.1 == wanted).map(|entry| entry.0);
    let (accepted, mut refused): (Vec<_>, Vec<_>) = (with(true).collect(), with(false).collect());
    match (accepted.is_empty(), refused.is_empty()) {
        (true, true) => return "-".to_owned(),
        (true, false) => return "no".to_owned(),
        (false, true) => return "yes".to_owned(),
        (false, false) => {}
    }
    let mut culprits = BTreeSet::new();
    while let Some(word) = commonest(refused.iter().flat_map(Opcode::modifiers).filter(|word| !known.contains(word))) {
        refused.retain(|opcode| opcode.modifiers().all(|own| own != word));
        culprits.insert(format!("`.{word}`"));
    }
    match refused.is_empty() && culprits.len() <= 4 {
        true => format!("all but {}", Vec::from_iter(culprits).join(", ")),
        false => "some".to_owned(),
    }
}

fn commonest(words: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(word, _)| word)
}
