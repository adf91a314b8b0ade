//! Stands in for ptxas, whether a tool runs it or `nvcc --cubin` does.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cuda_core::error::*;
use cuda_core::image;
use cuda_core::link::Linker;

/// Triton and PyCUDA hash a compiler's `--version` into their cache keys, so this keeps our images from a real GPU.
const VERSION_MARK: &str = "[ptx2spv] ";
/// ptxas's exit status for every error.
const FAILED: i32 = 255;

/// Ends the process if it is a ptxas whose job is done here.
pub fn intercept() {
    let name = program("self").unwrap_or_default();
    // Triton has a second one, `ptxas-blackwell`.
    let is_ptxas = name.split('-').next() == Some("ptxas");
    if !is_ptxas && name != "nvcc" {
        return;
    }
    let arguments = arguments("self");
    if has(&arguments, ["--version", "-V"]) {
        _ = write!(io::stdout(), "{VERSION_MARK}").and_then(|()| io::stdout().flush());
    } else if is_ptxas
        && !feeds_a_fatbin()
        && let Some(job) = Job::parse(&arguments)
    {
        let outcome = job.run().inspect_err(|error| _ = writeln!(io::stderr(), "ptx2spv, as ptxas: {}", error.reason));
        std::process::exit(if outcome.is_ok() { 0 } else { FAILED });
    }
}

/// Whether a compiler driver wants real machine code, to pack beside the PTX.
fn feeds_a_fatbin() -> bool {
    // nvcc may run its tools through a shell.
    let mut callers = std::iter::successors(parent("self"), |process| parent(process)).take(2);
    callers.any(|caller| match program(&caller).unwrap_or_default() {
        name if name == "nvcc" => !has(&arguments(&caller), ["--cubin", "-cubin"]),
        name => name.starts_with("clang"),
    })
}

fn program(process: &str) -> Option<String> {
    Some(fs::read_link(format!("/proc/{process}/exe")).ok()?.file_name()?.to_str()?.to_owned())
}

fn parent(process: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
}

fn arguments(process: &str) -> Vec<Vec<u8>> {
    let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    line.split(|&byte| byte == 0).skip(1).map(Vec::from).collect()
}

fn has(arguments: &[Vec<u8>], spellings: [&str; 2]) -> bool {
    arguments.iter().any(|argument| spellings.iter().any(|spelling| spelling.as_bytes() == argument))
}

/// What ptxas was asked to compile. Its other options tune NVIDIA's code generator.
#[derive(Debug, PartialEq)]
struct Job<'a> {
    inputs: Vec<Input<'a>>,
    output: &'a Path,
}

#[derive(Debug, PartialEq)]
enum Input<'a> {
    File(&'a Path),
    Text(&'a [u8]),
    Standard,
}

impl<'a> Job<'a> {
    /// There is none without an input, as for `--help`.
    fn parse(arguments: &'a [Vec<u8>]) -> Option<Self> {
        let path = |bytes: &'a [u8]| Path::new(OsStr::from_bytes(bytes));
        let mut job = Self { inputs: Vec::new(), output: "elf.o".as_ref() };
        let mut arguments = arguments.iter().map(Vec::as_slice);
        while let Some(argument) = arguments.next() {
            let mut parts = argument.splitn(2, |&byte| byte == b'=');
            let name = parts.next()?;
            let mut value = || parts.next().or_else(|| arguments.next());
            match name {
                b"-o" | b"--output-file" => job.output = path(value()?),
                b"-ias" | b"--input-as-string" => job.inputs.push(Input::Text(value()?)),
                b"-e" | b"--entry" | b"-arch" | b"--gpu-name" | b"-optf" | b"--options-file" => _ = value(),
                b"-" => job.inputs.push(Input::Standard),
                _ if path(argument).is_file() => job.inputs.push(Input::File(path(argument))),
                _ => {}
            }
        }
        (!job.inputs.is_empty()).then_some(job)
    }

    fn run(&self) -> Result {
        let mut linker = Linker::default();
        for input in &self.inputs {
            linker.add(match *input {
                Input::File(path) => image::from_file(path)?,
                Input::Text(text) => image::from_bytes("<string>", text.to_vec())?,
                Input::Standard => {
                    let mut text = Vec::new();
                    let read = io::stdin().take(ptx::limits::SOURCE_BYTES as u64 + 1).read_to_end(&mut text);
                    read.map_err(|error| CUDA_ERROR_FILE_NOT_FOUND.because(error))?;
                    image::from_bytes("<stdin>", text)?
                }
            })?;
        }
        let unwritable = |error| CUDA_ERROR_UNKNOWN.because(format_args!("cannot write {:?}: {error}", self.output));
        fs::write(self.output, linker.complete()?).map_err(unwritable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_and_the_output_are_found_among_other_options() {
        let split = |line: &str| Vec::from_iter(line.split(' ').map(Vec::from));
        let expected = Job { inputs: vec![Input::File("Cargo.toml".as_ref())], output: "build.rs".as_ref() };
        for line in [
            "-v --opt-level 0 --gpu-name=sm_89 Cargo.toml -o build.rs",
            "--output-file=build.rs -e build.rs Cargo.toml",
        ] {
            assert_eq!(Job::parse(&split(line)).as_ref(), Some(&expected));
        }
        assert_eq!(Job::parse(&split("-ias a=b -")).unwrap().inputs, [Input::Text(b"a=b"), Input::Standard]);
        assert_eq!(Job::parse(&split("--help")), None);
    }
}
