//! `ptx2spv FILE...`: translation to a file.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use ptx::{Module, Options, Target, Translation};

use crate::failure::Failure;
use crate::input::{Selection, is_dash};
use crate::output;
use crate::settings::{Settings, block_shape, shape};

/// How many kernels a note names.
const NAMES_SHOWN: usize = 10;

#[derive(Args)]
pub struct Translate {
    /// PTX text, or fatbins, object files, libraries or executables with PTX in them; several are linked
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where to write [default: SPIR-V to the first FILE's name with .spv, in the current folder; text to -]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_name = "FORM", default_value = "spv")]
    emit: Form,
    /// The devices that the code must be right on: portable, intel-gpu, intel-xe2, intel-cpu or amd-gpu
    #[arg(long, value_name = "NAME", default_value = "portable")]
    target: Target,
    /// Translate only this kernel; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Specialise on this block shape, which every launch must then have
    #[arg(long, value_name = "X[,Y,Z]", value_parser = block_shape)]
    block: Option<[u32; 3]>,
    /// Specialise on clusters of this many blocks, which every launch must then have
    #[arg(long, value_name = "X[,Y,Z]", value_parser = shape)]
    cluster: Option<[u32; 3]>,
    /// The shared memory that a block can have, less a launch's dynamic part; matrix operations use what is spare
    #[arg(long, value_name = "BYTES")]
    shared_limit: Option<u32>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// SPIR-V
    Spv,
    /// SPIR-V as text
    Spvasm,
    /// The intermediate representation, after all passes
    Ir,
    /// The input, parsed and printed again
    Ptx,
    /// How to launch the kernels, as JSON
    Manifest,
}

impl Translate {
    pub fn execute(self) -> Result<(), Failure> {
        let destination = self.destination();
        output::spare_inputs(&destination, &self.files)?;
        if self.emit == Form::Spv && output::is_stdout(&destination) && io::stdout().is_terminal() {
            return Err(Failure::usage("SPIR-V is binary; write it to a file with -o, or read it with --emit spvasm"));
        }
        let bytes = match self.emit {
            Form::Spv => self.translate()?.spirv_bytes(),
            Form::Spvasm => self.translate()?.disassemble().into_bytes(),
            Form::Ir => self.link()?.print_ir(&self.options())?.into_bytes(),
            Form::Ptx => return self.print(&destination),
            Form::Manifest => (self.translate()?.manifest_json() + "\n").into_bytes(),
        };
        output::write(&destination, &bytes)
    }

    fn destination(&self) -> PathBuf {
        let beside = self.files.first().filter(|first| self.emit == Form::Spv && !is_dash(first));
        let derived = beside.and_then(|first| first.file_name()).map(|name| PathBuf::from(name).with_extension("spv"));
        self.output.clone().or(derived).unwrap_or("-".into())
    }

    fn options(&self) -> Options {
        Options {
            target: self.target,
            kernels: self.kernels.clone(),
            block: self.block,
            cluster: self.cluster,
            shared_limit: self.shared_limit,
            ..self.settings.options()
        }
    }

    fn link(&self) -> Result<Module, Failure> {
        self.selection.link(&self.files, &self.kernels)
    }

    fn translate(&self) -> Result<Translation, Failure> {
        let translation = self.link()?.translate(&self.options())?;
        let note = refusal_note(&translation);
        translation.complete().map_err(|error| Failure::from(error).with_note(note))
    }

    fn print(&self, destination: &Path) -> Result<(), Failure> {
        let mut sink = output::Sink::new(destination)?;
        for file in &self.files {
            self.selection.each(file, |source| sink.write(ptx::print(source)?.as_bytes()))?;
        }
        sink.close().commit()
    }
}

fn refusal_note(translation: &Translation) -> String {
    let refused = Vec::from_iter(translation.refused.iter().map(|refusal| refusal.kernel.as_str()));
    let others = Vec::from_iter(translation.manifest.kernels.iter().map(|kernel| kernel.name.as_str()));
    let total = refused.len() + others.len();
    let mut note =
        format!("note: nothing was written; refused {} of {total}: {}", refused.len(), first(&refused, ", "));
    if !others.is_empty() {
        note += &format!("\nhelp: select the others with --kernel {}", first(&others, " --kernel "));
    }
    note
}

fn first(names: &[&str], separator: &str) -> String {
    let shown = Vec::from_iter(names.iter().copied().take(NAMES_SHOWN).map(ptx::printable)).join(separator);
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
