//! What a program or shared library asks of CUDA's libraries, and which of that ours lack.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};

use libloading::Library;
use memchr::memmem;
use object::read::elf::{Dyn, ElfFile64};
use object::{LittleEndian, Object, ObjectKind, ObjectSymbol};

use crate::failure::Failure;
use crate::libraries;

/// How the names of NVIDIA's libraries that need its driver start.
const NVIDIA_LIBRARIES: &str = "libcublas libcudart libcudnn libcufft libcufile libcupti libcurand libcusolver libcusparse libcutensor libnccl libnpp libnvjpeg";

type Elf<'a> = ElfFile64<'a, LittleEndian>;

#[derive(PartialEq)]
pub enum Runtime {
    Shared(String),
    Static,
    None,
}

pub struct Linkage {
    pub runtime: Runtime,
    /// How many functions of the driver API, the runtime API, cuBLAS and cuSOLVER it imports.
    pub imports: usize,
    /// Those that we do not export, or export only to refuse.
    pub lacking: Vec<String>,
    /// The libraries of NVIDIA's that it needs and that we do not replace.
    pub libraries: Vec<String>,
}

/// Whether the file is a program or a shared library.
pub fn is_linked(bytes: &[u8]) -> bool {
    parse(bytes).is_some()
}

fn parse(bytes: &[u8]) -> Option<Elf<'_>> {
    let is_host_code = |file: &Elf<'_>| file.architecture() != object::Architecture::Unknown;
    Elf::parse(bytes)
        .ok()
        .filter(|file| is_host_code(file) && matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic))
}

impl Linkage {
    pub fn of(name: &str, bytes: &[u8]) -> Result<Option<Self>, Failure> {
        let Some(file) = parse(bytes) else { return Ok(None) };
        let mut libraries =
            needed(&file).map_err(|error| Failure::input(format_args!("{name} is damaged: {error}")))?;
        // Stripping leaves a static libcudart the names that it looks up in the driver, and those of its errors.
        let mentions = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        let runtime = match libraries.iter().find(|library| library.starts_with("libcudart")) {
            Some(library) => Runtime::Shared(library.clone()),
            None if mentions("cuGetExportTable") && mentions("cudaErrorInsufficientDriver") => Runtime::Static,
            None => Runtime::None,
        };
        let imports = imports(&file);
        libraries.retain(|library| NVIDIA_LIBRARIES.split(' ').any(|start| library.starts_with(start)));

        // A library may leave it to the program to load one.
        let is_named =
            |ours: &stubs::Library| libraries.iter().any(|any| any.starts_with(&format!("lib{}.", ours.name)));
        let ours = stubs::LIBRARIES.iter().filter(|ours| libraries.contains(&ours.soname()) || !is_named(ours));
        let in_stubs = BTreeSet::from_iter(ours.flat_map(|ours| ours.served).copied());
        libraries.retain(|library| stubs::LIBRARIES.iter().all(|ours| *library != ours.soname()));
        let lacking = if imports.is_empty() { Vec::new() } else { lacking(&imports, &in_stubs)? };
        Ok(Some(Self { runtime, imports: imports.len(), lacking, libraries }))
    }
}

fn needed(file: &Elf<'_>) -> object::Result<Vec<String>> {
    let sections = file.elf_section_table();
    let Some((entries, link)) = sections.dynamic(LittleEndian, file.data())? else { return Ok(Vec::new()) };
    let strings = sections.strings(LittleEndian, file.data(), link)?;
    let needed = entries.iter().filter(|entry| entry.d_tag(LittleEndian) == object::elf::DT_NEEDED);
    needed.map(|entry| Ok(String::from_utf8_lossy(entry.string(LittleEndian, strings)?).into_owned())).collect()
}

/// The functions of CUDA that a file imports, in order.
fn imports<'a>(file: &Elf<'a>) -> BTreeSet<&'a str> {
    let symbols = file.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    symbols.filter_map(|symbol| symbol.name().ok()).filter(|name| is_cuda(name)).collect()
}

/// Whether a function belongs to the driver API, the runtime API, cuBLAS or cuSOLVER.
fn is_cuda(name: &str) -> bool {
    ["cu", "cuda", "__cuda", "cublas", "cusolver"]
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .any(|rest| rest.starts_with(char::is_uppercase))
}

/// Asks our libcuda itself, so that no second list can go stale.
fn lacking(imports: &BTreeSet<&str>, in_stubs: &BTreeSet<&str>) -> Result<Vec<String>, Failure> {
    let path = libraries::folder()?.join(libraries::LIBCUDA);
    // SAFETY: The library is ours, and this is the function's signature. The others are not called.
    unsafe {
        let library = Library::new(path).map_err(Failure::input)?;
        let refuses =
            library.get::<unsafe extern "C" fn(*const c_char) -> bool>(b"ptx2spv_refuses").map_err(Failure::input)?;
        let exports = |name: &str| in_stubs.contains(name) || library.get::<*const ()>(name.as_bytes()).is_ok();
        let lacks = |name: &str| !exports(name) || CString::new(name).is_ok_and(|name| refuses(name.as_ptr()));
        Ok(imports.iter().filter(|name| lacks(name)).map(|&name| name.to_owned()).collect())
    }
}
