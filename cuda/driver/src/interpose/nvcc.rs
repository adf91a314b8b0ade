//! Makes nvcc link our runtime and embed PTX.
//!
//! It is started again with more in its documented variable for extra flags. That cannot be set beforehand: the flags
//! depend on the toolkit's version and on the command line.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use cuda_core::device;
use cuda_core::variables::LIBRARIES;

const FLAGS: &str = "NVCC_PREPEND_FLAGS";

/// Returns unless this process is an nvcc that has not been steered yet.
pub fn steer() {
    let Some(nvcc) = env::current_exe().ok().filter(|program| program.ends_with("nvcc")) else { return };
    for entry in fs::read("/proc/self/environ").unwrap_or_default().split(|&byte| byte == 0) {
        if let Some(sign) = entry.iter().position(|&byte| byte == b'=').filter(|&sign| sign > 0) {
            // SAFETY: nvcc has no thread before its `main`, and this copy of the library has an environment of its own.
            unsafe { env::set_var(OsStr::from_bytes(&entry[..sign]), OsStr::from_bytes(&entry[sign + 1..])) };
        }
    }
    let Some(libraries) = env::var_os(LIBRARIES) else { return };
    let Some(major) = major_version(&nvcc) else { return };
    let mut flags = OsString::new();
    // There `-lcudart_static` and `-lcudart` find our shared library before the toolkit's own, and `-lcuda` finds ours.
    for folder in [Path::new(&libraries).join(format!("cuda-{major}")), libraries.into()] {
        flags.extend(["-L\"".as_ref(), folder.as_os_str(), "\" ".as_ref()]);
    }
    let given = [FLAGS, "NVCC_APPEND_FLAGS"].map(|name| env::var(name).unwrap_or_default());
    let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).chain(given);
    for architecture in lacking_ptx(&with_option_files(words.collect())) {
        flags.push(format!("-gencode=arch=compute_{architecture},code=compute_{architecture} "));
    }
    flags.extend(env::var_os(FLAGS));
    let mut words = env::args_os();
    _ = Command::new(nvcc)
        .arg0(words.next().unwrap_or_default())
        .args(words)
        .env(FLAGS, flags)
        .env_remove(LIBRARIES)
        .exec();
}

fn major_version(nvcc: &Path) -> Option<u32> {
    let printed = Command::new(nvcc).arg("--version").env_remove(LIBRARIES).output().ok()?.stdout;
    str::from_utf8(&printed).ok()?.split_once("release ")?.1.split_once('.')?.0.parse().ok()
}

/// The words as one text, followed by the files of options that they name.
fn with_option_files(words: Vec<String>) -> String {
    let lists = words.windows(2).filter(|pair| matches!(&*pair[0], "-optf" | "--options-file"));
    let files = lists.flat_map(|pair| pair[1].split(',')).filter_map(|file| fs::read_to_string(file).ok());
    Vec::from_iter(words.iter().cloned().chain(files)).join(" ")
}

/// The virtual architectures that a command line compiles for and then leaves out of the fatbin.
fn lacking_ptx(line: &str) -> BTreeSet<String> {
    const NO_FATBIN: [&str; 6] = ["ptx", "cubin", "optix-ir", "ltoir", "dlink", "device-link"];
    let (mut compiled, mut embedded, mut implied) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut key, mut has_code) = ("", false);
    for word in line.split([' ', '\n', '=', ',', '[', ']', '"', '\\']).filter(|word| !word.is_empty()) {
        if word.starts_with('-') && NO_FATBIN.contains(&word.trim_start_matches('-')) {
            return BTreeSet::new();
        }
        match (key, word.split_once('_')) {
            _ if word.starts_with('-') || matches!(word, "arch" | "code") => {
                key = word;
                has_code |= matches!(word, "-code" | "--gpu-code");
            }
            ("-arch" | "--gpu-architecture", _) if word == "native" => {
                _ = compiled.insert(device::architecture().to_string())
            }
            ("-arch" | "--gpu-architecture", Some(("compute", number))) => _ = implied.insert(number.to_owned()),
            ("arch", Some(("compute", number))) => _ = compiled.insert(number.to_owned()),
            ("code" | "-code" | "--gpu-code", Some(("compute", number))) => _ = embedded.insert(number.to_owned()),
            _ => {}
        }
    }
    // Alone, `-arch` embeds its PTX.
    if has_code { &mut compiled } else { &mut embedded }.extend(implied);
    &compiled - &embedded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_is_added_only_where_it_is_missing() {
        for (line, expected) in [
            ("a.cu -o a", &[][..]),
            ("-arch=sm_80 a.cu", &[]),
            ("-arch compute_80 a.cu", &[]),
            ("-arch=native a.cu", &["89"]),
            ("-arch compute_80 -code sm_80,sm_86 a.cu", &["80"]),
            ("-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_90a,code=sm_90a", &["75", "90a"]),
            ("--generate-code=arch=compute_80,code=[compute_80,sm_80]", &[]),
            ("-gencode arch=compute_80,code=\\\"sm_80,compute_80\\\"", &[]),
            ("-gencode arch=compute_80,code=sm_80 --cubin", &[]),
        ] {
            assert_eq!(Vec::from_iter(lacking_ptx(line)), expected, "{line}");
        }
    }
}
