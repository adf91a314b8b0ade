#!/bin/bash
# Installs OpenCL devices that need no GPU, GPU compilers and spirv-tools under PREFIX. The tests call this themselves.
#
# usage: setup-devices.sh PREFIX PART...
#   intel  on-intel (Intel's CPU runtime), spirv-val, spirv-dis          any x86-64 Linux, no root
#   pocl   on-pocl                                                       any x86-64 Linux, no root
#   clang  clang-19, which tinygrad's CPU back end compiles with         any x86-64 Linux, no root
#   llama  llama-bench and the rest of llama.cpp's CUDA build            any x86-64 Linux, no root
#   mesa   on-llvmpipe, on-radeonsi-noop (AMD's compiler; runs nothing)  Debian 12, root
#   neo    on-ze-noop (Intel's Level Zero driver; runs nothing)          Debian 12, root
#   igc    ocloc-new (Intel's current GPU compiler)                      Debian 12, root
#
# Each on-DEVICE in PREFIX/bin runs a command that sees only that device. PREFIX/env.sh puts them on the PATH.
set -euo pipefail
mkdir -p "${1:?usage: $0 PREFIX PART...}"/{bin,vendors,cache/pocl,cache/mesa}
prefix=$(cd "$1" && pwd)
shift
lib=usr/lib/x86_64-linux-gnu

# NAME SPEC: empties PREFIX/NAME and succeeds, unless it already holds SPEC.
stale() {
    [ "$(cat "$prefix/$1/.spec" 2>/dev/null)" != "$2" ] && rm -rf "${prefix:?}/$1"
}

# NAME PACKAGE...: installs from conda-forge. Where there is no micromamba, cargo builds a conda client first. With
# `alone` set, micromamba leaves out what the packages depend on.
conda() {
    local name=$1
    shift
    stale "$name" "$*" || return 0
    if command -v micromamba >/dev/null; then
        micromamba create -qy -r "$prefix/.mamba" --override-channels -c conda-forge -p "$prefix/$name" \
            ${alone:+--no-deps} "$@"
    else
        RATTLER_CACHE_DIR=$prefix/.rattler cargo run --locked --target-dir "$prefix/.conda-create" \
            --manifest-path "$(dirname "$0")/conda-create/Cargo.toml" -- "$prefix/$name" "$@"
    fi
    echo "$*" >"$prefix/$name/.spec"
}

# NAME: prints a folder with just the OpenCL loader and the C++ runtime of a conda environment. The system may have no
# loader, and Intel's platform vanishes if an older libstdc++ loads first.
runtime_libraries() {
    mkdir -p "$prefix/$1/loader"
    ln -sf "$prefix/$1"/lib/{libOpenCL.so,libOpenCL.so.1,libstdc++.so.6,libgcc_s.so.1} "$prefix/$1/loader/"
    echo "$prefix/$1/loader"
}

# PACKAGE...: installs the few Debian packages that cannot be relocated.
system() {
    [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] && return
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# NAME 'SUITE...' PACKAGE...: unpacks a newer Debian's packages, with their libc. The system is untouched.
sysroot() {
    local name=$1 spec="$*" suites=$2 state=$prefix/$1/.apt uri each
    shift 2
    stale "$name" "$spec" || return 0
    apt-get -qq update
    # shellcheck disable=SC2016 # apt expands this
    uri=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    mkdir -p "$state"/{lists/partial,archives/partial,none}
    : >"$state/status"
    for each in $suites; do echo "deb $uri $each main"; done >"$state/sources.list"
    local apt=(apt-get -qq -o APT::Sandbox::User=root -o Dir::Etc::SourceList="$state/sources.list"
        -o Dir::Etc::SourceParts="$state/none" -o Dir::State::Lists="$state/lists"
        -o Dir::State::status="$state/status" -o Dir::Cache="$state")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends -t "${suites%% *}" "$@" >/dev/null
    for each in "$state"/archives/*.deb; do dpkg-deb -x "$each" "$prefix/$name"; done
    rm -rf "$state"
    echo "$spec" >"$prefix/$name/.spec"
}

# NAME WORD...: writes PREFIX/bin/NAME, which runs `env WORD...` with its own arguments. It appears last and at once,
# so its presence shows that the part is complete.
wrapper() {
    local path=$prefix/bin/$1
    shift
    printf '#!/bin/bash\nexec env %s "$@"\n' "${*@Q}" >"$path.new"
    chmod +x "$path.new"
    mv "$path.new" "$path"
}

intel() { # In an environment of its own, because its libhwloc conflicts with PoCL's.
    if [[ $prefix == *' '* ]]; then
        echo "Intel's runtime cannot start from a path with a space; set PTX2SPV_TEST_PREFIX to another folder" >&2
        exit 1
    fi
    conda intel intel-opencl-rt=2026.2.0 spirv-tools=2026.4 level-zero=1.33.1
    cp "$prefix/intel/etc/OpenCL/vendors/intel-ocl-cpu.icd" "$prefix/vendors/intel.icd"
    wrapper on-intel OCL_ICD_VENDORS="$prefix/vendors/intel.icd" LD_LIBRARY_PATH="$(runtime_libraries intel)"
    ln -sf "$prefix"/intel/bin/spirv-* "$prefix/bin/"
}

pocl() {
    conda pocl pocl-cpu=7.1
    cp "$prefix/pocl/etc/OpenCL/vendors/pocl.icd" "$prefix/vendors/pocl.icd"
    wrapper on-pocl OCL_ICD_VENDORS="$prefix/vendors/pocl.icd" LD_LIBRARY_PATH="$(runtime_libraries pocl)" \
        POCL_CACHE_DIR="$prefix/cache/pocl"
}

mesa() { # These wrappers take a binary's path and do not reach its children.
    system ocl-icd-libopencl1 libclc-15 # rusticl reads libclc from a fixed path
    sysroot mesa 'trixie-backports trixie' mesa-opencl-icd mesa-drm-shim
    ln -sfn . "$prefix/mesa/usr/lib/lib" # where the relocated clang looks for the headers of OpenCL C
    local rusticl=(OCL_ICD_VENDORS="$prefix/mesa/etc/OpenCL/vendors/rusticl.icd" RUSTICL_FEATURES=fp64
        MESA_SHADER_CACHE_DIR="$prefix/cache/mesa" "$prefix/mesa/$lib/ld-linux-x86-64.so.2"
        --library-path "$prefix/mesa/$lib")
    wrapper on-llvmpipe RUSTICL_ENABLE=llvmpipe "${rusticl[@]}"
    wrapper on-radeonsi-noop RUSTICL_ENABLE=radeonsi AMDGPU_GPU_ID=navi31 "${rusticl[@]}" \
        --preload "$prefix/mesa/$lib/libamdgpu_noop_drm_shim.so"
}

neo() { # The driver's capture mode compiles and checks calls, and writes *.aub in the current folder.
    intel
    system ocl-icd-libopencl1 intel-opencl-icd
    wrapper on-ze-noop NEOReadDebugKeys=1 SetCommandStreamReceiver=1 ProductFamilyOverride=tgllp \
        ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 LD_LIBRARY_PATH="$prefix/intel/lib"
}

clang() {
    conda clang clang-19=19.1.7
    ln -sf "$prefix/clang/bin/clang-19" "$prefix/bin/"
}

# NVIDIA's libraries would be most of the download, and ours take their place.
llama() {
    CONDA_OVERRIDE_CUDA=13.0 alone=1 conda llama 'llama.cpp=7700=cuda130*' libstdcxx libgcc libgomp _openmp_mutex='*=*gnu'
    ln -sf "$prefix"/llama/bin/llama-* "$prefix/bin/"
}

igc() {
    sysroot igc sid intel-ocloc libigc2 libigdfcl2 libigc-tools
    wrapper ocloc-new "$prefix/igc/$lib/ld-linux-x86-64.so.2" --library-path "$prefix/igc/$lib" \
        "$prefix"/igc/usr/bin/ocloc-*
}

for part; do
    case $part in
    intel | pocl | clang | llama | mesa | neo | igc) "$part" ;;
    *) echo "unknown part: $part" >&2 && exit 2 ;;
    esac
done

cat >"$prefix/env.sh" <<END
export PTX2SPV_TEST_PREFIX=${prefix@Q}
export PATH=\$PTX2SPV_TEST_PREFIX/bin:\$PATH OCL_ICD_VENDORS=\$PTX2SPV_TEST_PREFIX/vendors
END
